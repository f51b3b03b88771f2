package signature

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
)

const githubHeader = "X-Hub-Signature-256"

// github sends "sha256=HEX", and signs the body alone.
var github = Scheme{
	Header: githubHeader, key: plainKey, claim: githubClaim, open: openGitHub,
	encode: func(digest []byte) string { return "sha256=" + hex.EncodeToString(digest) },
}

// githubClaim leaves a body one spelling of the header that fits, so that a topology can know a replay by that header.
func githubClaim(header http.Header) (claim, error) {
	return claim{signatures: []string{strings.Join(header[githubHeader], ", ")}}, nil
}

// openGitHub also takes what GitHub sends by default: a form whose only field has the JSON.
func openGitHub(header http.Header, body []byte) Event {
	event := Event{ID: header.Get("X-GitHub-Delivery"), Body: body, IsPing: header.Get("X-GitHub-Event") == "ping"}
	escaped, isForm := bytes.CutPrefix(body, []byte("payload="))
	if isForm && strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		if payload, err := url.QueryUnescape(string(escaped)); err == nil {
			event.Body = []byte(payload)
		}
	}
	return event
}
