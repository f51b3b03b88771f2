package spark

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
)

// foldersPerProbe keeps a glob short.
const foldersPerProbe = 256

// dropUncommitted leaves out the files that lie in the folder of a streaming sink, and are not in its log.
//
// Spark heeds such a log only when it is given that very folder, and will not read one as a file. So this finds the
// folders that have one, among those above the files that are within the places, and has Spark list each of them.
func dropUncommitted(ctx context.Context, session *connect.Session, places load.Places, files []load.File) ([]load.File, error) {
	candidates := map[string]bool{}
	for _, file := range files {
		for folder, ok := parentOf(file.Path); ok && !candidates[folder] && places.Has(folder); folder, ok = parentOf(folder) {
			candidates[folder] = true
		}
	}
	for _, group := range probeGroups(slices.Sorted(maps.Keys(candidates))) {
		sinks, err := findSinks(ctx, session, group)
		if err != nil {
			return nil, err
		}
		for _, sink := range sinks {
			files, err = keepCommitted(ctx, session, sink, files)
			if err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// parentOf is false of a URL that has only a scheme and a host.
func parentOf(url string) (parent string, ok bool) {
	return url[:max(0, strings.LastIndexByte(url, '/'))], strings.Count(url, "/") > 2
}

// splitURL returns a URL's scheme and host, and the path after them without its first slash.
func splitURL(url string) (server, path string) {
	scheme, rest, _ := strings.Cut(url, "://")
	host, path, _ := strings.Cut(rest, "/")
	return scheme + "://" + host, path
}

// probeGroups puts together the folders that one glob can stand for. Hadoop's globs cannot have a colon,
// and lose the escapes between their braces.
func probeGroups(folders []string) (groups [][]string) {
	var together []string
	for _, folder := range folders {
		if _, path := splitURL(folder); strings.ContainsAny(path, ":,") || globCharacters.MatchString(path) {
			groups = append(groups, []string{folder})
		} else {
			together = append(together, folder)
		}
	}
	return slices.AppendSeq(groups, slices.Chunk(together, foldersPerProbe))
}

// findSinks returns those of some folders of one server that have a log. Spark tells only whether a glob matches
// anything, so the search halves the folders for as long as it does.
func findSinks(ctx context.Context, session *connect.Session, folders []string) ([]string, error) {
	var server string
	logs := make([]string, len(folders))
	for i, folder := range folders {
		server, logs[i] = splitURL(folder + "/" + sinkLogFolder)
	}
	probe := exactly("binaryFile", []load.File{{Path: server + "/" + logs[0]}})
	if len(folders) > 1 {
		probe = matching("binaryFile", server+"/{"+strings.Join(logs, ",")+"}")
	}
	switch err := session.DefineView(ctx, "probe", probe); {
	case err != nil && strings.Contains(err.Error(), "[PATH_NOT_FOUND]"):
		return nil, nil
	case err != nil || len(folders) == 1:
		return folders, err
	}
	first, err := findSinks(ctx, session, folders[:len(folders)/2])
	if err != nil {
		return nil, err
	}
	second, err := findSinks(ctx, session, folders[len(folders)/2:])
	return slices.Concat(first, second), err
}

// keepCommitted returns the files that are outside a sink's folder, or in its log.
func keepCommitted(ctx context.Context, session *connect.Session, sink string, files []load.File) ([]load.File, error) {
	// Spark looks for the log before it takes the path for a glob, so this one is not escaped.
	uris, err := session.InputFiles(ctx, matching("binaryFile", sink))
	if err != nil {
		return nil, fmt.Errorf("cannot tell which files Spark has committed in %q: %w", sink, err)
	}
	server, _ := splitURL(sink)
	log := newSinkLog(strings.TrimPrefix(sink, server))
	for _, uri := range uris {
		log.add(uri)
	}
	return slices.DeleteFunc(files, func(file load.File) bool {
		return strings.HasPrefix(file.Path, sink+"/") && !log.Has(strings.TrimPrefix(file.Path, server))
	}), nil
}
