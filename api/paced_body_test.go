package api

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tine-stream/tine/engine/memory"
)

// deadlineWriter lets a http.ResponseController reach a connection.
type deadlineWriter struct {
	http.ResponseWriter
	conn net.Conn
}

func (w deadlineWriter) SetReadDeadline(deadline time.Time) error {
	return w.conn.SetReadDeadline(deadline)
}

func TestAnUploadMustKeepAPaceButMayTakeAnyTime(t *testing.T) {
	const mib = 1 << 20
	for _, test := range []struct {
		held, bytesPerSecond int64
		want                 error
	}{
		{0, 10, nil},
		{0, 1, os.ErrDeadlineExceeded},
		{64 * mib, 40 << 10, nil},
		{64 * mib, 10 << 10, os.ErrDeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			go func() {
				defer client.Close()
				for range 300 {
					time.Sleep(time.Second)
					_, _ = client.Write(make([]byte, test.bytesPerSecond))
				}
			}()
			held := memory.NewRequestPool(test.held).Open("t")
			held.Set(test.held)
			from := &pacedBody{w: deadlineWriter{conn: server}, from: server, reservation: &held, timeout: DefaultClientTimeout}
			if _, err := io.Copy(io.Discard, from); !errors.Is(err, test.want) {
				t.Errorf("%+v: got %v", test, err)
			}
			server.Close()
			time.Sleep(time.Hour)
		})
	}
}
