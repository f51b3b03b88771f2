package client

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second

// send tries a request until it succeeds, fails for good, or has failed for Options.RetryFor.
func (c *Client) send(ctx context.Context, r request, consume consumer) error {
	var deadline time.Time
	for backoff := firstPause; ; backoff = min(2*backoff, longestPause) {
		err := c.attempt(ctx, r, consume)
		if err == nil || ctx.Err() != nil || !r.mayRetry(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.options.RetryFor)
		}
		pause := backoff/2 + rand.N(backoff/2)
		if refusal, ok := errors.AsType[*Error](err); ok {
			pause = max(pause, refusal.RetryAfter)
		}
		if pause > time.Until(deadline) {
			return err
		}
		if c.options.OnRetry != nil {
			c.options.OnRetry(err)
		}
		if interrupted := sleep(ctx, pause); interrupted != nil {
			return errors.Join(interrupted, err)
		}
	}
}

// mayRetry reports whether another try could succeed, and could not have its effect twice.
func (r request) mayRetry(err error) bool {
	keyed := r.header[idempotencyKeyHeader] != nil
	repeatable := keyed || r.readOnly || r.method == http.MethodGet
	switch status := StatusOf(err); status {
	case 0:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return repeatable && !untrusted
	case http.StatusTooManyRequests, http.StatusRequestTimeout:
		return true
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return repeatable
	default:
		return keyed && status >= http.StatusInternalServerError // To a read, a 504 is the end of the wait that it asked for.
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
