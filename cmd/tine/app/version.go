package app

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

const (
	modulePath     = "github.com/tine-stream/tine"
	unknownVersion = "unknown"
)

// provenance is what Go recorded of the source that a binary's tine was built from.
type provenance struct {
	// Version is a tag or a pseudo-version, which ends in +dirty if Modified.
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Long:    "Print this program's version, as Go recorded it from git. It is unknown if the source was not in git,\nor was built with -buildvcs=false.",
		Example: "  tine version\n  tine version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(ownProvenance())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "tine", ownProvenance())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func version() string { return ownProvenance().Version }

func ownProvenance() provenance {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return provenanceOf(build)
}

func provenanceOf(build *debug.BuildInfo) provenance {
	p := provenance{Version: unknownVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, module := range append([]*debug.Module{&build.Main}, build.Deps...) {
		// A replaced module's version says nothing of the source that stood in for it.
		if module.Path == modulePath && module.Replace == nil && strings.HasPrefix(module.Version, "v") {
			p.Version = module.Version
		}
	}
	if build.Main.Path != modulePath {
		return p // The commit is that of the program that imports tine.
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			p.Commit = setting.Value
		case "vcs.modified":
			p.Modified = setting.Value == "true"
		}
	}
	return p
}

func (p provenance) String() string {
	text := p.Version
	switch {
	case p.Modified && p.Commit != "":
		text += fmt.Sprintf(" (commit %.12s, with changes)", p.Commit)
	case p.Commit != "":
		text += fmt.Sprintf(" (commit %.12s)", p.Commit)
	case p.Version == unknownVersion:
		text = "(unknown version)"
	}
	return text + " " + p.Go + " " + p.Platform
}
