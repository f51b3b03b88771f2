package app

import "testing"

func TestOTLPHeadersAreHiddenInACollectorsAnswer(t *testing.T) {
	secrets := newRedactor(nil, []string{"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20s3cr3t-key,x-team=ops"})
	got := secrets.apply(`401: "Bearer s3cr3t-key" is not a key of ops`)
	if want := `401: "Bearer ***" is not a key of ops`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
