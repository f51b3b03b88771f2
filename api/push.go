package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/ingest"
)

// pushToSource serves POST /v1/topologies/{topology}/sources/{source}.
//
//	@ID				pushToSource
//	@x-scope			"push"
//	@Tags			pushing
//	@Summary		Push tuples to a source
//	@Description	The push becomes a batch, and is acknowledged once that is durable. A 4xx means that nothing was stored.
//	@Description	After a 5xx or no answer it is stored whole or not at all, and a repeat with the same Idempotency-Key is safe.
//	@Description	On a source with verify, the sender's signature stands in for the token, but allows neither return nor watermark. A redelivery then counts once.
//	@Param			topology			path		string			true	"The topology's name"
//	@Param			source				path		string			true	"The source's name"
//	@Param			wait				query		bool			false	"Answer once the batch is committed to state"
//	@Param			timeout				query		string			false	"How long to wait"											default(30s)
//	@Param			return				query		[]string		false	"Wait, and answer with what the push added to these outputs. Needs the scope read too"	collectionFormat(multi)
//	@Param			on_error			query		string			false	"skip turns invalid tuples into dead letters"				Enums(fail, skip)	default(fail)
//	@Param			watermark			query		string			false	"Move the watermark of the event-time windows to this time, at the batch's end. Past now(), it only closes the windows that have begun, unless the step sets ahead"
//	@Param			line_offset			query		int				false	"Added to the lines that errors and dead letters name, for a body that is part of a file"
//	@Param			tuple_offset		query		int				false	"Added likewise to the places in a JSON array"
//	@Param			Idempotency-Key		header		string			false	"A repeat with the same key stores nothing, and gets the first answer"
//	@Param			Content-Encoding	header		string			false	"How the body is compressed"	Enums(gzip, zstd)
//	@Success		202					{object}	wire.Receipt	"Durable, and not yet known to be processed"
//	@Success		200					{object}	wire.Receipt	"Committed to state"
//	@Header			200,202				{string}	Idempotent-Replayed	"true if this is the answer to an earlier request"
//	@Failure		401					{object}	wire.Problem	"The token or the signature is missing or wrong"
//	@Failure		404					{object}	wire.Problem	"No such topology or source"
//	@Failure		415					{object}	wire.Problem	"The content type or encoding is not supported"
//	@Failure		422					{object}	wire.Problem	"A tuple is invalid, a join needs another source in the same push, or the key was used for another request"
//	@Failure		429					{object}	wire.Problem	"The job has too much unprocessed input, or its pushes have used their share of memory"
//	@Router			/v1/topologies/{topology}/sources/{source} [post]
func (s *server) pushToSource(w http.ResponseWriter, r *http.Request) error {
	return s.countRefusal(r, s.push(w, r, r.PathValue("source")))
}

// pushToSources serves POST /v1/topologies/{topology}/sources.
//
//	@ID				pushToSources
//	@x-scope			"push"
//	@Tags			pushing
//	@Summary		Push tuples to several sources, as one batch
//	@Description	The options and answers are those of a push to one source.
//	@Param			topology			path		string			true	"The topology's name"
//	@Param			wait				query		bool			false	"Answer once the batch is committed to state"
//	@Param			timeout				query		string			false	"How long to wait"											default(30s)
//	@Param			return				query		[]string		false	"Wait, and answer with what the push added to these outputs. Needs the scope read too"	collectionFormat(multi)
//	@Param			on_error			query		string			false	"skip turns invalid tuples into dead letters"				Enums(fail, skip)	default(fail)
//	@Param			watermark			query		string			false	"Move the watermark of the event-time windows to this time, at the batch's end. Past now(), it only closes the windows that have begun, unless the step sets ahead"
//	@Param			Idempotency-Key		header		string			false	"A repeat with the same key stores nothing, and gets the first answer"
//	@Param			Content-Encoding	header		string			false	"How the body is compressed"	Enums(gzip, zstd)
//	@Success		202					{object}	wire.Receipt	"Durable, and not yet known to be processed"
//	@Success		200					{object}	wire.Receipt	"Committed to state"
//	@Header			200,202				{string}	Idempotent-Replayed	"true if this is the answer to an earlier request"
//	@Failure		404					{object}	wire.Problem	"No such topology"
//	@Failure		422					{object}	wire.Problem	"A source is unknown, a tuple is invalid, a side of a join is left out, or the key was used for another request"
//	@Failure		429					{object}	wire.Problem	"The job has too much unprocessed input, or its pushes have used their share of memory"
//	@Router			/v1/topologies/{topology}/sources [post]
func (s *server) pushToSources(w http.ResponseWriter, r *http.Request) error {
	return s.countRefusal(r, s.push(w, r, ""))
}

func (s *server) push(w http.ResponseWriter, r *http.Request, source string) error {
	request, err := s.pushRequest(r, source)
	if err == nil {
		err = s.limitPush(r, &request)
	}
	if err != nil {
		return err
	}
	body, err := s.readBody(w, r, s.pushKind())
	if err != nil {
		return err
	}
	defer body.release()
	request.HasToken = s.config.Token != "" // The route's guard has checked it.
	return s.pushBody(w, r, request, body)
}

// countRefusal passes on the outcome of a push.
func (s *server) countRefusal(r *http.Request, err error) error {
	if err != nil {
		s.manager.Metrics.CountRefusal(r.PathValue("topology"))
	}
	return err
}

func (s *server) pushKind() bodyKind {
	return bodyKind{"a push (--max-push-size)", s.config.MaxPushBytes, tuplesCost}
}

// pushRequest reads all of a push but its body.
func (s *server) pushRequest(r *http.Request, source string) (request ingest.PushRequest, err error) {
	p := parametersOf(r)
	request = ingest.PushRequest{
		Topology: r.PathValue("topology"), Source: source, Header: r.Header, WriteOptions: writeOptions(r, &p),
		Return: p.all("return"), SkipInvalid: p.choice("on_error", "fail", "skip") == "skip", Watermark: p.timestamp("watermark"),
		LineOffset: p.offset("line_offset"), TupleOffset: p.offset("tuple_offset"),
	}
	if err := p.finish(); err != nil {
		return request, err
	}
	request.Format, request.Charset, err = codec.FormatOf(r.Header.Get("Content-Type"))
	if err != nil {
		return request, refuse(http.StatusUnsupportedMediaType, "%v", err)
	}
	if len(request.Return) > 0 {
		if _, err := s.authorize(r, readRows); err != nil {
			return request, fmt.Errorf("return reads an output: %w", err)
		}
	}
	return request, nil
}

func (s *server) pushBody(w http.ResponseWriter, r *http.Request, request ingest.PushRequest, body *body) error {
	request.Body, request.Appended = body.bytes, body.release
	request.Reserve = func(decodedBytes int) error { return body.reserve(tuplesCost * int64(decodedBytes)) }
	receipt, err := s.manager.Writes.Push(r.Context(), request)
	if err != nil {
		return err
	}
	return writeReceipt(w, receipt)
}

func writeOptions(r *http.Request, p *parameters) ingest.WriteOptions {
	options := ingest.WriteOptions{Wait: p.flag("wait"), Timeout: p.timeout(defaultTimeout)}
	if keys := r.Header["Idempotency-Key"]; len(keys) > 0 {
		// An empty key is most likely an unset variable, in a client that counts on its retries being safe.
		options.IdempotencyKey = keys[0]
		if keys[0] == "" || len(keys) > 1 {
			p.fail("Idempotency-Key must have one value, which is not empty")
		}
	}
	return options
}

func writeReceipt(w http.ResponseWriter, receipt *ingest.Receipt) error {
	answer := &wire.Receipt{
		BatchID: int64(receipt.BatchID), Accepted: receipt.Accepted, Rejected: receipt.Rejected,
		IgnoredFields: append([]string{}, receipt.IgnoredFields...), Notes: receipt.Notes,
	}
	if receipt.Replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	if !receipt.Committed {
		return writeJSON(w, http.StatusAccepted, answer)
	}
	answer.DeadLetters = &receipt.DeadLetters
	if len(receipt.Outputs) == 0 {
		return writeJSON(w, http.StatusOK, answer)
	}
	writeWithOutputs(w, answer, receipt.Outputs, receipt.Incomplete)
	return nil
}

// writeWithOutputs adds the members outputs and incomplete to a receipt, and sends it as it is encoded, since it may be large.
func writeWithOutputs(w http.ResponseWriter, receipt *wire.Receipt, outputs map[string][]json.RawMessage, incomplete []string) {
	w.Header().Set("Content-Type", jsonType)
	out := &answerBuffer{w: w}
	out.addJSON(receipt)
	out.bytes = bytes.TrimSuffix(out.bytes, []byte("}"))
	out.addText(`,"outputs":{`)
	for i, name := range slices.Sorted(maps.Keys(outputs)) {
		out.bytes = appendComma(out.bytes, i)
		out.addJSON(name)
		out.addText(":")
		if out.addList(len(outputs[name]), func(tuple int) { out.addJSON(outputs[name][tuple]) }) != nil {
			return
		}
	}
	out.addText("}")
	if len(incomplete) > 0 {
		out.addText(`,"incomplete":`)
		out.addJSON(incomplete)
	}
	out.endObject()
}
