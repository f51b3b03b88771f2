package app

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/tine-stream/tine/jobs/load"
)

// neverEmpty has the flags that refuse an empty value. With --token "$UNSET", taking the default would serve the data to
// anyone, and with --database-url it would serve other data. Each entry says what leaving the flag out would do.
var neverEmpty = map[string]string{
	"database-url": "run a private Postgres",
	"data-dir":     "use the default folder",
	"token":        "serve without a token",
	"listen":       "serve on the default address",
	"tls-cert":     "serve plain HTTP",
	"tls-key":      "serve plain HTTP",
}

// applyEnvironment gives each flag that is not on the command line the value of TINE_<FLAG>, if that is set.
func applyEnvironment(flags *pflag.FlagSet) error {
	var err error
	flags.VisitAll(func(flag *pflag.Flag) { err = errors.Join(err, applyVariable(flag)) })
	return err
}

func applyVariable(flag *pflag.Flag) error {
	name := "TINE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	text, isSet := os.LookupEnv(name)
	purpose, needsValue := neverEmpty[flag.Name]
	switch {
	case needsValue && flag.Changed && strings.TrimSpace(flag.Value.String()) == "":
		return fmt.Errorf("--%s is empty: give it a value, or leave it out to %s", flag.Name, purpose)
	case flag.Changed || !isSet:
		return nil
	case needsValue && strings.TrimSpace(text) == "":
		return fmt.Errorf("%s is set but empty: give it a value, or unset it to %s", name, purpose)
	case text == "":
		return nil
	}
	set := flag.Value.Set
	if list, ok := flag.Value.(placesFlag); ok {
		set = list.setAll
	}
	if err := set(text); err != nil {
		return fmt.Errorf("invalid value %q for %s: %w", text, name, err) // hideSecrets hides the value if it is a secret.
	}
	return nil
}

// placesFlag gathers the places where loads may read.
type placesFlag struct{ places *load.Places }

func (p placesFlag) Type() string   { return "prefix" }
func (p placesFlag) String() string { return strings.Join(*p.places, ",") }

func (p placesFlag) Set(place string) (err error) {
	place = strings.TrimPrefix(place, "file://")
	switch {
	case place == "":
		return errors.New("must name a folder or a URL")
	case !load.IsURL(place):
		place, err = filepath.Abs(place)
	}
	*p.places = append(*p.places, place)
	return err
}

// setAll takes several places, with commas between them.
func (p placesFlag) setAll(list string) (err error) {
	for place := range strings.SplitSeq(list, ",") {
		err = errors.Join(err, p.Set(strings.TrimSpace(place)))
	}
	return err
}

// positive is a flag whose value is more than zero. To the packages that take these values, zero means the default.
type positive[T ~int | ~int64] struct {
	target *T
	kind   string
	parse  func(string) (int64, error)
	format func(int64) string
}

func (p positive[T]) Type() string   { return p.kind }
func (p positive[T]) String() string { return p.format(int64(*p.target)) }

func (p positive[T]) Set(text string) error {
	value, err := p.parse(text)
	if err != nil {
		return err
	}
	if value <= 0 {
		return errors.New("must be more than zero")
	}
	*p.target = T(value)
	return nil
}

func sizeFlag[T int | int64](target *T, initial T) pflag.Value {
	*target = initial
	return positive[T]{target, "size", parseSize, formatSize}
}

func countFlag[T int | int64](target *T, initial T) pflag.Value {
	*target = initial
	parse := func(text string) (int64, error) {
		count, err := strconv.ParseInt(text, 10, 64)
		return count, errors.Unwrap(err)
	}
	return positive[T]{target, "count", parse, func(count int64) string { return strconv.FormatInt(count, 10) }}
}

func durationFlag(target *time.Duration, initial time.Duration) pflag.Value {
	*target = initial
	parse := func(text string) (int64, error) {
		duration, err := time.ParseDuration(text)
		return int64(duration), err
	}
	return positive[time.Duration]{target, "duration", parse, func(n int64) string { return time.Duration(n).String() }}
}

// sizeUnits are in the order in which formatSize prefers them.
var sizeUnits = []struct {
	name  string
	bytes int64
}{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}, {"", 1},
}

// maxSize leaves room for arithmetic on a size.
const maxSize = math.MaxInt64 / 4

func parseSize(text string) (int64, error) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	for _, unit := range sizeUnits {
		if err != nil || !strings.EqualFold(unit.name, text[len(digits):]) {
			continue
		}
		bytes := number * float64(unit.bytes)
		if math.IsNaN(bytes) || math.Abs(bytes) > maxSize {
			return 0, errors.New("out of range")
		}
		return int64(bytes), nil
	}
	return 0, errors.New("want a size such as 512MiB, 1.5GiB or 2GB")
}

func formatSize(bytes int64) string {
	for _, unit := range sizeUnits {
		if bytes >= unit.bytes && bytes%unit.bytes == 0 {
			return strconv.FormatInt(bytes/unit.bytes, 10) + unit.name
		}
	}
	return "0"
}
