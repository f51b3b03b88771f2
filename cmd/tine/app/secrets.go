package app

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// hidden stands where a secret would have been printed.
const hidden = "***"

// secretSettings are the flags, and their variables, whose values are never quoted.
var secretSettings = []string{"token", "database-url", "spark-url", "postgres-mirror", "connection"}

var (
	// namedSecret matches from a parameter such as password= or token= to the end of the text.
	namedSecret = regexp.MustCompile(`(?is)((?:password|token|secret)\s*=)(.+)`)
	// urlParameters matches a URL's query, or the parameters of a Spark URL.
	urlParameters = regexp.MustCompile(`(?s)://[^?;]*([?;])(.*=.*)`)
	// urlUser matches what stands before a URL's host. It takes in the @ and / of a password that was not escaped.
	urlUser = regexp.MustCompile(`://([^/:@]*:[^/]*(?:/[^?]*)?|[^/]+)@`)
)

// hideSecrets takes the secrets of the command line and of the environment out of an error.
//
// It works on the finished message since libraries quote their input: the parser of flags repeats a value that it
// refuses, or a whole argument that it cannot place, and HTTP clients repeat their URLs. A secret is looked for
// together with the punctuation around it, so that a password such as "postgres" does not blank that word everywhere.
func hideSecrets(err error, args, environment []string) error {
	if err == nil {
		return nil
	}
	if message := newRedactor(args, environment).apply(err.Error()); message != err.Error() {
		return errors.New(message)
	}
	return err
}

// newRedactor finds the secrets in a command line and its environment.
func newRedactor(args, environment []string) *redactor {
	secrets := &redactor{texts: map[string]string{}}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		secrets.addSetting(strings.TrimLeft(name, "-"), value)
		secrets.addParts(arg)
	}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		if setting, ok := strings.CutPrefix(name, "TINE_"); ok {
			secrets.addSetting(strings.ReplaceAll(strings.ToLower(setting), "_", "-"), value)
			secrets.addParts(value)
		}
		if strings.HasPrefix(name, "OTEL_EXPORTER_OTLP_") && strings.HasSuffix(name, "_HEADERS") {
			secrets.addHeaders(value)
		}
	}
	return secrets
}

// redactor takes known secrets out of messages that libraries have made.
type redactor struct {
	// texts maps each text that has a secret to what is printed in its place.
	texts map[string]string
	// misread has the fragments of a password with a bare @ or /, as they appear when a parser has taken them for a
	// host, a port or a database.
	misread []string
}

func (r *redactor) addSetting(name, value string) {
	if value != "" && slices.Contains(secretSettings, name) {
		r.texts[strconv.Quote(value)] = strconv.Quote(hidden)
	}
	if name == "url" && !strings.Contains(value, "://") {
		r.addParts("http://" + value) // The client commands complete it so.
	}
}

// addHeaders adds the values of OTLP headers, given as KEY=VALUE pairs, since an exporter's errors quote the collector's
// answer. Short words, such as "Bearer", are not secrets.
func (r *redactor) addHeaders(headers string) {
	const shortestSecret = 8
	for header := range strings.SplitSeq(headers, ",") {
		_, escaped, _ := strings.Cut(header, "=")
		value, _ := url.PathUnescape(escaped) // The SDK does not send a malformed one.
		for word := range strings.FieldsSeq(value) {
			if len(word) >= shortestSecret {
				r.add("", word, "")
			}
		}
	}
}

// addParts adds the parts of a value that are secret by their form, whichever flag it was given to.
func (r *redactor) addParts(value string) {
	for _, pattern := range []*regexp.Regexp{namedSecret, urlParameters} {
		if found := pattern.FindStringSubmatch(value); found != nil {
			r.add(found[1], strings.TrimRight(found[2], "/"), "")
		}
	}
	found := urlUser.FindStringSubmatch(value)
	if found == nil {
		return
	}
	user, password, _ := strings.Cut(found[1], ":")
	r.add("//", found[1], "@")
	// Go's HTTP client hides a password itself, but some servers take their token as the user.
	r.add("//", user, ":***@")
	r.add("//", user, ":xxxxx@")
	fragments := strings.FieldsFunc(password, func(c rune) bool { return c == '@' || c == '/' })
	if strings.ContainsAny(password, "@/") {
		for _, fragment := range fragments {
			r.misread = append(r.misread, strconv.Quote(fragment), fragment+"@")
		}
	}
}

// add hides a secret between these two texts, both as it is and as %q writes it.
func (r *redactor) add(before, secret, after string) {
	if quoted := strconv.Quote(secret); secret != "" {
		r.texts[before+secret+after] = before + hidden + after
		r.texts[before+quoted[1:len(quoted)-1]+after] = before + hidden + after
	}
}

// apply tries the longest texts first, since one may contain another.
func (r *redactor) apply(message string) string {
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(r.texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, text, r.texts[text])
	}
	message = strings.NewReplacer(pairs...).Replace(message)
	if slices.ContainsFunc(r.misread, func(fragment string) bool { return strings.Contains(message, fragment) }) {
		return "the password in a URL has a bare @ or /: write them as %40 and %2F"
	}
	return message
}
