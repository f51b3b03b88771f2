// Generate writes openapi.json, in the folder of package openapi, from the comments on package api's handlers.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
)

const apiFolder = "../api"

func main() {
	document, err := generate()
	if err == nil {
		err = os.WriteFile("openapi.json", document, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate() ([]byte, error) {
	annotated, err := runSwag()
	if err != nil {
		return nil, err
	}
	reference, err := openapi2conv.ToV3(annotated)
	if err != nil {
		return nil, err
	}
	if err := complete(reference); err != nil {
		return nil, err
	}
	widenTypes(reference)
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(reference)
	return document.Bytes(), err
}

// runSwag reads the annotations into a Swagger 2 document.
func runSwag() (*openapi2.T, error) {
	output, err := os.MkdirTemp("", "swag")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(output)
	swag := exec.Command("go", "tool", "swag", "init", "--dir", apiFolder, "--generalInfo", "api.go",
		"--overridesFile", "generate/swag.overrides", "--requiredByDefault", "--useStructName",
		"--output", output, "--outputTypes", "json")
	if said, err := swag.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("swag: %w\n%s", err, said)
	}
	text, err := os.ReadFile(filepath.Join(output, "swagger.json"))
	if err != nil {
		return nil, err
	}
	annotated := &openapi2.T{}
	return annotated, json.Unmarshal(text, annotated)
}
