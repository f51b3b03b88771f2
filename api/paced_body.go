package api

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tine-stream/tine/engine/memory"
)

const (
	// In each timeout, a client must send the rest of its body, or the memory that the body holds divided by this.
	minRateDivisor = 64
	longestLinger  = 5 * time.Second
)

// pacedBody reads a request's body, and fails once its client is too slow. Only the time spent in Read counts,
// so a body may take any time as a whole, and may wait for memory.
type pacedBody struct {
	w           http.ResponseWriter
	from        io.Reader
	reservation *memory.Reservation
	timeout     time.Duration

	// The client has the time that is left to send the bytes that are due.
	due  int64
	left time.Duration
	// failure is why the body could not be read to its end.
	failure error
}

func (u *pacedBody) Read(p []byte) (int, error) {
	if u.due <= 0 {
		u.due, u.left = max(u.reservation.Bytes(), firstBufferBytes)/minRateDivisor, u.timeout
	}
	start := time.Now()
	u.setDeadline(start.Add(u.left))
	n, err := u.from.Read(p)
	if errors.Is(err, io.EOF) {
		u.setDeadline(time.Time{}) // One that passed later would cancel the request.
	} else if err != nil {
		u.failure = err
	}
	u.due, u.left = u.due-int64(n), u.left-time.Since(start)
	return n, err
}

func (u *pacedBody) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(u.w).SetReadDeadline(deadline) // If the connection is closed, Read says so.
}

// linger sends the answer, and then discards what is left of the request for a while. Many clients read nothing
// until they have sent everything, and would otherwise see a broken connection in place of the answer.
func linger(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if errors.Join(control.EnableFullDuplex(), control.Flush(), control.SetReadDeadline(time.Now().Add(longestLinger))) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // However it ends, the connection is closed next.
	}
}
