package app

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"1GiB": 1 << 30, "1.5gib": 3 << 29, "64 MiB": 64 << 20, "2GB": 2e9, "100B": 100, "4097": 4097,
	} {
		if got, err := parseSize(text); got != want || err != nil {
			t.Errorf("parseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
		if again, err := parseSize(formatSize(want)); again != want || err != nil {
			t.Errorf("%d is written %q, which reads as %d, %v", want, formatSize(want), again, err)
		}
	}
	for _, text := range []string{"", "GiB", "1G", "NaN", "NaN B", "Inf B", "1e30", "1,5GiB"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("parseSize(%q) = %d, want an error", text, got)
		}
	}
}

func TestAFlagBeatsItsVariableWhichBeatsTheDefault(t *testing.T) {
	t.Setenv("TINE_MEMORY", "2GiB")
	t.Setenv("TINE_MAX_COMMIT_DELAY", "3s")
	t.Setenv("TINE_MAX_PUSH_SIZE", "")
	var s settings
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	s.declare(flags)
	if err := flags.Parse([]string{"--memory=512MiB"}); err != nil {
		t.Fatal(err)
	}
	if err := applyEnvironment(flags); err != nil {
		t.Fatal(err)
	}
	if s.jobs.Memory != 512<<20 || s.jobs.MaxCommitDelay != 3*time.Second || s.api.MaxPushBytes != 64<<20 {
		t.Errorf("got memory %d, delay %v, push size %d", s.jobs.Memory, s.jobs.MaxCommitDelay, s.api.MaxPushBytes)
	}
}

// unsetVariables keeps the settings of whoever runs a test out of it.
func unsetVariables(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TINE_") {
			t.Setenv(name, "") // This restores it when the test ends.
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestEmptyValuesPickNoUnsafeDefault(t *testing.T) {
	for _, test := range []struct{ flag, variable, want string }{
		{flag: "--database-url=", want: "--database-url is empty"},
		{flag: "--database-url= ", want: "--database-url is empty"},
		{flag: "--database-url=", variable: "TINE_DATABASE_URL=postgres:///tine", want: "--database-url is empty"},
		{flag: "--token=", variable: "TINE_TOKEN=secret", want: "--token is empty"},
		{flag: "--data-dir=", want: "--data-dir is empty"},
		{flag: "--listen=", want: "--listen is empty"},
		{variable: "TINE_DATABASE_URL=", want: "TINE_DATABASE_URL is set but empty"},
		{variable: "TINE_TOKEN=", want: "TINE_TOKEN is set but empty"},
		{variable: "TINE_DATA_DIR=", want: "TINE_DATA_DIR is set but empty"},
		{variable: "TINE_LISTEN=", want: "TINE_LISTEN is set but empty"},
		{flag: "--database-url=postgres:///tine", variable: "TINE_DATABASE_URL="},
		{variable: "TINE_SPARK_URL="},
	} {
		t.Run(test.flag+" "+test.variable, func(t *testing.T) {
			unsetVariables(t)
			if name, value, ok := strings.Cut(test.variable, "="); ok {
				t.Setenv(name, value)
			}
			flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
			new(settings).declare(flags)
			if err := flags.Parse([]string{test.flag}); err != nil {
				t.Fatal(err)
			}
			if err := applyEnvironment(flags); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	unsetVariables(t)
	for _, test := range []struct{ flag, variable, want string }{
		{flag: "--memory=lots", want: "want a size such as"},
		{flag: "--max-commit-delay=0s", want: "more than zero"},
		{flag: "--max-steps=-1", want: "more than zero"},
		{flag: "--listen=8080", want: "HOST:PORT"},
		{flag: "--token=two words", want: "printable ASCII"},
		{flag: "--listen=:0", want: "--insecure"},
		{flag: "--listen=0.0.0.0:0", want: "--insecure"},
		{flag: "--max-database-connections=4", want: "must be from 5"},
		{flag: "--listen=127.0.0.1:0", variable: "lots", want: "TINE_MEMORY"},
	} {
		t.Setenv("TINE_MEMORY", test.variable)
		err := Run(t.Context(), Options{}, []string{"serve", "--listen=127.0.0.1:0", "--database-url=host=" + t.TempDir(), test.flag})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.flag, err, test.want)
		}
	}
}
