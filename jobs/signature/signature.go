// Package signature checks the signatures that the senders of webhooks put on their requests, and finds the ids by which
// a redelivery is known. It does no I/O, and no error of its own quotes a secret or a signature.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// window is how far the time of a signature may be from now. Stripe's and Standard Webhooks' libraries allow as much.
const window = 5 * time.Minute

// Scheme is one sender's way of signing. All use HMAC-SHA256.
type Scheme struct {
	// Header has the signatures.
	Header string
	// key turns a secret, as the sender shows it, into the key of the HMAC.
	key func(secret string) ([]byte, error)
	// claim reads what a request's headers say was signed.
	claim func(http.Header) (claim, error)
	// encode writes a digest as the signatures of a claim are written.
	encode func(digest []byte) string
	// open is Open, but may leave the id empty.
	open func(header http.Header, body []byte) Event
}

// claim is what a request says of itself, before any of it is believed.
type claim struct {
	// prefix is signed in front of the body.
	prefix string
	// signatures are several while the sender changes its secret, and one that fits is enough.
	signatures []string
	// signedAt is zero if the scheme signs no time.
	signedAt time.Time
}

// Schemes are by the names that a topology has for them.
var Schemes = map[string]*Scheme{"stripe": &stripe, "github": &github, "standard": &standard}

// IsPresent reports whether a request has the signature header of any scheme.
func IsPresent(header http.Header) bool {
	for _, scheme := range Schemes {
		if header[scheme.Header] != nil {
			return true
		}
	}
	return false
}

// CheckSecret refuses a secret that the sender cannot have given out.
func (s *Scheme) CheckSecret(secret string) error {
	_, err := s.key(secret)
	return err
}

// ErrOutsideWindow refuses a signature that is right, but was made too long ago or lies in the future.
var ErrOutsideWindow = fmt.Errorf("the signature's time is more than %v from the server's clock", window)

// Verify returns nil if the holder of the secret has signed this body, as it was sent.
func (s *Scheme) Verify(secret string, header http.Header, body []byte, now time.Time) error {
	key, err := s.key(secret)
	if err != nil {
		return err
	}
	if header[s.Header] == nil {
		return fmt.Errorf("the request has no header %s", s.Header)
	}
	claimed, err := s.claim(header)
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(claimed.prefix))
	mac.Write(body)
	expected, fits := []byte(s.encode(mac.Sum(nil))), false
	for _, signature := range claimed.signatures {
		fits = hmac.Equal([]byte(signature), expected) || fits
	}
	switch {
	case !fits:
		return fmt.Errorf("no signature in %s fits the body and the secret", s.Header)
	case !claimed.signedAt.IsZero() && now.Sub(claimed.signedAt).Abs() > window:
		return ErrOutsideWindow
	}
	return nil
}

// Event is what a verified request carries.
type Event struct {
	// ID is the same in each redelivery. Where the sender has given none, it is a digest of the body.
	ID string
	// Body is the request's, or what the sender has wrapped in that.
	Body []byte
	// IsPing says that the sender only tries the address out, with a body that is unlike its events.
	IsPing bool
}

// Open returns the event of a request that Verify has accepted. The body is decompressed.
func (s *Scheme) Open(header http.Header, body []byte) Event {
	event := s.open(header, body)
	if event.ID == "" {
		event.ID = fmt.Sprintf("sha256 %x", sha256.Sum256(body))
	}
	return event
}

func plainKey(secret string) ([]byte, error) { return []byte(secret), nil }

// parseSeconds takes only as many digits as any time before the year 10000 has, so that no later sum overflows.
func parseSeconds(text string) (time.Time, error) {
	seconds, err := strconv.ParseUint(text, 10, 38)
	if err != nil {
		return time.Time{}, errors.New("the signature's time is missing, or is not in whole seconds since 1970")
	}
	return time.Unix(int64(seconds), 0), nil
}
