package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// maxRetryAfter keeps one mistaken answer from stopping a sink for days.
	maxRetryAfter = time.Hour
	// An answer's body is read only so that its connection can be used again, which is worth this much.
	maxAnswerBytes = 64 << 10
	maxAnswerTime  = 100 * time.Millisecond
	idleTimeout    = time.Minute
)

// receiver is the server that a sink posts to. Its URL and its answers may hold secrets, so its errors have no part of either
// but the status code.
type receiver struct {
	url     *url.URL
	signer  *standardwebhooks.Webhook
	timeout time.Duration
	// transport is used without an http.Client, which would follow redirects and quote the URL in its errors.
	transport *http.Transport
}

// parseURL takes a connection's URL apart into where to post, and the secret to sign with.
func parseURL(text string) (*url.URL, *standardwebhooks.Webhook, error) {
	address, fragment, _ := strings.Cut(text, "#")
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return nil, nil, errors.New("its URL is malformed, or has no host")
	}
	secret, _ := url.PathUnescape(fragment) // It is empty if that fails.
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, nil, errors.New("its URL must end with # and the secret to sign with, which is whsec_ and then base64; `openssl rand -base64 32` makes that")
	}
	return parsed, signer, nil
}

func newReceiver(text string, timeout time.Duration) (*receiver, error) {
	address, signer, err := parseURL(text)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: timeout, DisableCompression: true}
	return &receiver{url: address, signer: signer, timeout: timeout, transport: transport}, err
}

func (r *receiver) close() { r.transport.CloseIdleConnections() }

// send tries a request once. After a failure, it returns how long the receiver has asked to be left alone.
func (r *receiver) send(ctx context.Context, id string, body []byte) (retryAfter time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	request, err := r.sign(ctx, id, body)
	if err != nil {
		return 0, errors.New("the request cannot be made from the connection's URL")
	}
	answer, err := r.transport.RoundTrip(request)
	if err != nil {
		r.close() // HTTP/2 would try again on a connection that may be dead.
		return 0, r.describe(err)
	}
	defer answer.Body.Close()
	defer time.AfterFunc(maxAnswerTime, cancel).Stop()
	_, _ = io.CopyN(io.Discard, answer.Body, maxAnswerBytes) // The status alone decides.

	status := strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode)))
	switch answer.StatusCode / 100 {
	case 2:
		return 0, nil
	case 3:
		status += ", and redirects are not followed"
	}
	return parseRetryAfter(answer.Header, time.Now()), fmt.Errorf("the receiver answered %s", status)
}

// sign makes a request with the time of this try, so that a late repeat is within the receiver's tolerance.
func (r *receiver) sign(ctx context.Context, id string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := r.signer.Sign(id, now, body)
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tine")
	// This header is not sent. It lets the transport try again at once if the receiver has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, err
}

// describe says in words of its own why there was no answer. The cause's text can quote the URL, or what the receiver has sent.
func (r *receiver) describe(cause error) error {
	var number syscall.Errno
	var timeout net.Error
	switch {
	case errors.As(cause, new(*net.DNSError)):
		return errors.New("the receiver's host name could not be resolved")
	case errors.As(cause, &timeout) && timeout.Timeout():
		return fmt.Errorf("the receiver did not answer within the timeout of %s", r.timeout)
	case errors.As(cause, &number):
		return fmt.Errorf("the connection to the receiver failed: %w", number)
	case errors.As(cause, new(x509.HostnameError)):
		return errors.New("the receiver's TLS certificate is for another host")
	case errors.As(cause, new(*tls.CertificateVerificationError)):
		return errors.New("the receiver's TLS certificate has expired, or is not from an authority that this server trusts")
	case errors.As(cause, new(tls.RecordHeaderError)):
		return errors.New("the receiver does not speak TLS")
	case errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
		return errors.New("the receiver closed the connection without an answer")
	default:
		return errors.New("the receiver gave no valid HTTP answer")
	}
}

// parseRetryAfter reads a number of seconds or a date, and returns 0 for anything else. A date counts from the answer's own
// Date, if it has one, since the receiver's clock may differ from ours.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if answeredAt, err := http.ParseTime(header.Get("Date")); err == nil {
		now = answeredAt
	}
	return min(max(at.Sub(now), 0), maxRetryAfter)
}
