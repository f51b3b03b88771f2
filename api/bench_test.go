package api_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/pgtest"
)

// BenchmarkPush measures a push from the handler to its durable append, with no network.
func BenchmarkPush(b *testing.B) {
	manager, err := jobs.Open(b.Context(), jobs.Config{DatabaseURL: pgtest.Database(b), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	defer manager.Close()
	if _, _, err := manager.Catalog.Create(b.Context(), []byte(wordcount)); err != nil {
		b.Fatal(err)
	}
	handler := api.New(manager, api.Config{})
	for _, tuples := range []int{1, 1000} {
		body := []byte(strings.Repeat(`{"sentence": "`+strings.Repeat("x", 128)+`"}`+"\n", tuples))
		b.Run(fmt.Sprint("tuples=", tuples), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(body)))
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request, _ := http.NewRequest(http.MethodPost, "http://localhost/v1/topologies/wc/sources/sentences", bytes.NewReader(body))
					recorder := httptest.NewRecorder()
					if handler.ServeHTTP(recorder, request); recorder.Code != http.StatusAccepted {
						b.Error(recorder.Body)
						return
					}
				}
			})
		})
	}
}
