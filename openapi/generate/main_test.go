package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/tine-stream/tine/openapi"
)

func TestTheDocumentIsNotStale(t *testing.T) {
	t.Chdir("..")
	// go test knows only of the files that the test itself reads, and would cache a pass while swag's input changed.
	for _, folder := range []string{apiFolder, apiFolder + "/wire"} {
		if _, err := os.ReadDir(folder); err != nil {
			t.Fatal(err)
		}
	}
	fresh, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(fresh, openapi.Document) {
		t.Error("openapi.json is stale: run go generate ./openapi")
	}
}

func TestTheDocumentAndItsExamplesAreValid(t *testing.T) {
	reference, err := openapi3.NewLoader().LoadFromData(openapi.Document)
	if err != nil {
		t.Fatal(err)
	}
	if err := reference.Validate(t.Context(), openapi3.EnableExamplesValidation()); err != nil {
		t.Error(err)
	}
}
