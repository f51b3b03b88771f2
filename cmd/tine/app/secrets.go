package app

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// hidden stands where a secret would have been printed.
const hidden = "***"

// secretSettings are the flags, and their variables, whose values are never quoted.
var secretSettings = []string{"token", "database-url", "spark-url", "postgres-mirror"}

var (
	// namedSecret matches from a parameter such as password= or token= to the end of the text.
	namedSecret = regexp.MustCompile(`(?is)((?:password|token|secret)\s*=)(.+)`)
	// urlParameters matches a URL's query, or the parameters of a Spark URL.
	urlParameters = regexp.MustCompile(`(?s)://[^?;]*([?;])(.*=.*)`)
	// urlUser matches what stands before a URL's host. It takes in the @ and / of a password that was not escaped.
	urlUser = regexp.MustCompile(`://([^/:@]*:[^/]*(?:/[^?]*)?|[^/]+)@`)
)

// hideSecrets takes the secrets of the command line and of the TINE_* variables out of an error.
//
// It works on the finished message since libraries quote their input: the parser of flags repeats a value that it
// refuses, or a whole argument that it cannot place, and HTTP clients repeat their URLs. A secret is looked for
// together with the punctuation around it, so that a password such as "postgres" does not blank that word everywhere.
func hideSecrets(err error, args, environment []string) error {
	if err == nil {
		return nil
	}
	masks := &masks{texts: map[string]string{}}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		masks.addSetting(strings.TrimLeft(name, "-"), value)
		masks.addParts(arg)
	}
	for _, variable := range environment {
		if setting, ok := strings.CutPrefix(variable, "TINE_"); ok {
			name, value, _ := strings.Cut(setting, "=")
			masks.addSetting(strings.ReplaceAll(strings.ToLower(name), "_", "-"), value)
			masks.addParts(value)
		}
	}
	if message := masks.apply(err.Error()); message != err.Error() {
		return errors.New(message)
	}
	return err
}

// masks is what must not be printed.
type masks struct {
	// texts has what to print in the place of each.
	texts map[string]string
	// misread has the pieces of a password with a bare @ or /, as they appear when a parser has taken them for a
	// host, a port or a database.
	misread []string
}

func (m *masks) addSetting(name, value string) {
	if value != "" && slices.Contains(secretSettings, name) {
		m.texts[strconv.Quote(value)] = strconv.Quote(hidden)
	}
	if name == "url" && !strings.Contains(value, "://") {
		m.addParts("http://" + value) // The client commands complete it so.
	}
}

// addParts adds the parts of a value that are secret by their form, whichever flag it was given to.
func (m *masks) addParts(value string) {
	for _, pattern := range []*regexp.Regexp{namedSecret, urlParameters} {
		if found := pattern.FindStringSubmatch(value); found != nil {
			m.add(found[1], strings.TrimRight(found[2], "/"), "")
		}
	}
	found := urlUser.FindStringSubmatch(value)
	if found == nil {
		return
	}
	user, password, _ := strings.Cut(found[1], ":")
	m.add("//", found[1], "@")
	// Go's HTTP client hides a password itself, but some servers take their token as the user.
	m.add("//", user, ":***@")
	m.add("//", user, ":xxxxx@")
	pieces := strings.FieldsFunc(password, func(c rune) bool { return c == '@' || c == '/' })
	if strings.ContainsAny(password, "@/") {
		for _, piece := range pieces {
			m.misread = append(m.misread, strconv.Quote(piece), piece+"@")
		}
	}
}

// add hides a secret between these two texts, both as it is and as %q writes it.
func (m *masks) add(before, secret, after string) {
	if quoted := strconv.Quote(secret); secret != "" {
		m.texts[before+secret+after] = before + hidden + after
		m.texts[before+quoted[1:len(quoted)-1]+after] = before + hidden + after
	}
}

// apply tries the longest texts first, since one may contain another.
func (m *masks) apply(message string) string {
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(m.texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, text, m.texts[text])
	}
	message = strings.NewReplacer(pairs...).Replace(message)
	if slices.ContainsFunc(m.misread, func(piece string) bool { return strings.Contains(message, piece) }) {
		return "the password in a URL has a bare @ or /: write them as %40 and %2F"
	}
	return message
}
