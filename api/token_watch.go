package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tine-stream/tine/jobs/tokens"
)

// tokenWatchInterval is how often the token of a long read is checked again.
const tokenWatchInterval = 500 * time.Millisecond

var (
	errTokenUnknown = refuse(http.StatusUnauthorized, "the token is wrong, or has expired or been revoked")
	errTokenExpired = refuse(http.StatusUnauthorized, "the token has expired")
)

// watchedKey marks the context of a read that ends with its token.
type watchedKey struct{}

// endsWithToken reports whether a read is cut short when its token expires or is revoked. Other requests run to their end.
func endsWithToken(r *http.Request, token *tokens.Token) bool {
	return token != serverToken && (token.IsLimited() || token.ExpiresAt != nil || asksForEvents(r))
}

// serveWhileTokenHolds cancels a read's context once its token has expired or been revoked, and makes that the read's error.
func (s *server) serveWhileTokenHolds(w http.ResponseWriter, r *http.Request, token *tokens.Token, serve handler) error {
	ctx, cancel := context.WithCancelCause(context.WithValue(r.Context(), watchedKey{}, true))
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		cancel(s.awaitEndOfToken(r.WithContext(ctx), token))
	}()
	defer func() {
		cancel(nil)
		<-watched
	}()
	err := serve(w, r.WithContext(ctx))
	if err == nil || errors.Is(err, http.ErrAbortHandler) {
		return err
	}
	return endOfTokenOr(ctx, err)
}

// awaitEndOfToken returns why the token no longer holds, or nil if the request ends first.
func (s *server) awaitEndOfToken(r *http.Request, token *tokens.Token) error {
	for {
		// All reads check at the same moments, so that one query serves them all.
		next := time.Now().Truncate(tokenWatchInterval).Add(tokenWatchInterval)
		select {
		case <-r.Context().Done():
			return nil
		case <-time.After(time.Until(next)):
		}
		// While Postgres is away no token can be revoked, but one can expire.
		if s.manager.Tokens.HasExpired(token) {
			return errTokenExpired
		}
		if _, err := s.authenticate(r); isEndOfToken(err) {
			return err
		}
	}
}

func isEndOfToken(err error) bool {
	return errors.Is(err, errTokenUnknown) || errors.Is(err, errTokenExpired)
}

// endOfTokenOr returns the end of the token if that is what has cancelled a read, and otherwise the read's own error.
func endOfTokenOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); isEndOfToken(cause) {
		return cause
	}
	return err
}

// checkTokenStillHolds comes between a read that may have waited and its answer. So nothing that was committed after a
// revocation reaches the bearer, not even before the next check of awaitEndOfToken.
func (s *server) checkTokenStillHolds(r *http.Request) error {
	if r.Context().Value(watchedKey{}) == nil {
		return nil
	}
	_, err := s.authenticate(r)
	return endOfTokenOr(r.Context(), err)
}
