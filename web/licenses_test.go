package web

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	swaggerui "github.com/swaggo/files/v2"
)

func TestTheNoticesAreForTheSwaggerUIThatIsServed(t *testing.T) {
	bundle, err := fs.ReadFile(swaggerui.FS, "swagger-ui-bundle.js")
	if err != nil {
		t.Fatal(err)
	}
	origin, err := os.ReadFile("licenses/swagger-ui/README.md")
	if err != nil {
		t.Fatal(err)
	}
	version := regexp.MustCompile(`PACKAGE_VERSION:"([^"]+)"`).FindSubmatch(bundle)
	if version == nil || !strings.Contains(string(origin), "Swagger UI "+string(version[1])+",") {
		t.Errorf("the bundle has %q: take its notices into licenses/swagger-ui", version)
	}
}
