package app

import (
	"slices"
	"testing"

	"github.com/tine-stream/tine/api"
)

func TestOriginsAreSpeltAsBrowsersSendThem(t *testing.T) {
	var origins []string
	for _, text := range []string{"HTTPS://App.Example.com:443/", "http://localhost:3000, http://[::1]:80", "http://a.test:8080", "*"} {
		if err := (originsFlag{&origins}).Set(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	if want := []string{"https://app.example.com", "http://localhost:3000", "http://[::1]", "http://a.test:8080", "*"}; !slices.Equal(origins, want) {
		t.Errorf("got %q", origins)
	}
	for _, text := range []string{"", "null", "app.example.com", "localhost:3000", "https://a.test/path", "https://*.a.test", "https://me@a.test", "https://a.test?x", "https://é.test", "file://"} {
		if origin, err := parseOrigin(text); err == nil {
			t.Errorf("%q is taken as %q", text, origin)
		}
	}
	if checkOrigins(api.Config{CORSOrigins: origins}) == nil || checkOrigins(api.Config{CORSOrigins: origins, Token: "t"}) != nil || checkOrigins(api.Config{CORSOrigins: origins[:4]}) != nil {
		t.Error("* must need a token, and a named origin must not")
	}
}
