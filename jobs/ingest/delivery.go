package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/signature"
	"github.com/tine-stream/tine/store"
)

// ErrBadSignature is the one answer to a wrong signature, a source that takes none and a topology that does not exist, so that
// a stranger cannot tell them apart.
var ErrBadSignature = joberr.Errorf(joberr.ErrUnproven,
	"no source at this address accepts the request's signature; check the URL, the scheme and the secret, or look in the server's log")

// SignedRequest is a push that claims to come from the sender of a webhook.
type SignedRequest struct {
	Topology, Source string
	Header           http.Header
	// Body is as it was sent.
	Body []byte
	// IsStranger says that nothing but the signature lets the client use this server.
	IsStranger bool
}

// Proof says that a push has the signature which a source asks for.
type Proof struct{ verified *topology.Verify }

// TakesSignatures reports whether the server has any secret to check a signature with.
func (w *Writer) TakesSignatures() bool { return w.config.Connections.Has(plan.Secret) }

// Verify checks a request's signature. Its error is an ErrUnproven, or says that Postgres could not be asked.
func (w *Writer) Verify(ctx context.Context, request SignedRequest) (*Proof, error) {
	j := w.jobs.Cached(request.Topology)
	proof, cause := w.verifyFor(j, request)
	if cause == nil {
		return proof, nil
	}
	// Another server may just have created the topology, or changed it.
	current, err := w.fetchFor(ctx, request)
	if err != nil {
		return nil, err
	}
	if current != j {
		if proof, cause = w.verifyFor(current, request); cause == nil {
			return proof, nil
		}
	}
	if current != nil && (request.IsStranger || !errors.Is(cause, errNotVerifying)) {
		w.refusalLog.Do(func() {
			current.Logger.Warn("a push's signature is refused", "source", request.Source[:min(len(request.Source), 64)], "error", cause)
		})
	}
	if errors.Is(cause, signature.ErrOutsideWindow) {
		return nil, joberr.Wrap(joberr.ErrUnproven, cause) // Only the sender can have made this signature.
	}
	return nil, ErrBadSignature
}

// fetchFor returns nil if there is no such job. Strangers take turns, so that a flood of forgeries costs one query at a time.
func (w *Writer) fetchFor(ctx context.Context, request SignedRequest) (*registry.Job, error) {
	if !topology.IsName(request.Topology) {
		return nil, nil
	}
	if request.IsStranger {
		select {
		case w.strangersTurn <- struct{}{}:
			defer func() { <-w.strangersTurn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	j, _, err := w.jobs.Fetch(ctx, request.Topology)
	if errors.Is(err, store.ErrNoJob) {
		return nil, nil
	}
	return j, joberr.FromStore(err, request.Topology)
}

var errNotVerifying = errors.New("the topology has no source of this name with verify")

// verifyFor returns why a job, which may be nil, does not accept a signature.
func (w *Writer) verifyFor(j *registry.Job, request SignedRequest) (*Proof, error) {
	var source *plan.Source
	if j != nil && j.Unusable == nil {
		source = j.Plan.Source(request.Source)
	}
	if source == nil || source.Verify == nil {
		if request.IsStranger {
			sha256.Sum256(request.Body) // With a large body, a quick answer would show that there is no such source.
		}
		return nil, errNotVerifying
	}
	connection, err := w.config.Connections.Named(source.Verify.Connection.Text, plan.Secret)
	if err == nil {
		err = signature.Schemes[source.Verify.Scheme].Verify(connection.Secret(), request.Header, request.Body, time.Now())
	}
	return &Proof{source.Verify}, err
}

// openDelivery makes a push of the event that a signed request carries.
func (r *PushRequest) openDelivery() {
	event := signature.Schemes[r.Proof.verified.Scheme].Open(r.Header, r.Body)
	r.Body, r.deliveryID = event.Body, event.ID
	// A ping need not have the source's fields, and a refusal would look as if the webhook were broken.
	r.SkipInvalid = r.SkipInvalid || event.IsPing
}

// checkProof refuses a push that lacks what this version of the source asks for.
func (r *PushRequest) checkProof(source *plan.Source) error {
	switch wanted := source.Verify; {
	case r.HasToken, wanted == nil && r.Proof == nil:
		return nil
	case r.Proof == nil:
		return joberr.Errorf(joberr.ErrUnproven, "the source %q takes only pushes to its own URL that are signed in the header %s, since this server has no --token",
			source.Name, signature.Schemes[wanted.Scheme].Header)
	case wanted == nil || wanted.Scheme != r.Proof.verified.Scheme || wanted.Connection.Text != r.Proof.verified.Connection.Text:
		return ErrBadSignature // The topology has been updated since the signature was checked.
	}
	return nil
}

// deliveryKey has no fingerprint, since a redelivery may have another body.
func (r *PushRequest) deliveryKey(first answer) store.Key {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Source, r.deliveryID))
	return store.Key{Key: store.DeliveryKey(digest), Fingerprint: []byte{}, Answer: first.json()}
}
