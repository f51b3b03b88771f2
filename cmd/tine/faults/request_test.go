package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

type request struct {
	method, path, body string
	header             http.Header
	// giveUpAfter, unless 0, is how long to wait for an answer.
	giveUpAfter time.Duration
}

// An answer has status 0 if none came.
type answer struct {
	status int
	header http.Header
}

func (a answer) ok() bool { return a.status/100 == 2 }

func (a answer) outcome() Outcome {
	switch {
	case a.status == http.StatusOK:
		return Committed
	case a.status == http.StatusAccepted:
		return Acknowledged
	case a.status/100 == 4:
		return Refused
	default:
		return Unanswered
	}
}

// send decodes a successful answer into result. An error that no fault explains fails the test.
func (c *cluster) send(to *node, r request, result any) answer {
	server := to.serving()
	if server == nil {
		return answer{}
	}
	response, body, err := c.roundTrip(server.URL, r)
	if err != nil {
		return answer{}
	}
	switch response.status {
	case http.StatusOK, http.StatusCreated, http.StatusAccepted:
		if result != nil {
			if err := json.Unmarshal(body, result); err != nil {
				c.t.Errorf("%s: %v", r.path, err)
			}
		}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.turnedAway.Add(1)
		if response.header.Get("Retry-After") == "" {
			c.t.Errorf("%s: a %d without Retry-After", r.path, response.status)
		}
	case http.StatusNoContent, http.StatusNotFound, http.StatusGatewayTimeout:
	default:
		c.t.Errorf("%.100s: %d %s", r.path, response.status, body)
	}
	return response
}

func (c *cluster) roundTrip(url string, r request) (answer, []byte, error) {
	// net/http would send a request with a key again by itself, behind the history's back, if it could rewind the body.
	var once io.Reader
	if r.body != "" {
		once = io.MultiReader(strings.NewReader(r.body))
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(r.giveUpAfter, patience))
	defer cancel()
	prepared, err := http.NewRequestWithContext(ctx, r.method, url+r.path, once)
	if err != nil {
		return answer{}, nil, err
	}
	prepared.ContentLength = int64(len(r.body))
	if r.header != nil {
		prepared.Header = r.header
	}
	response, err := c.http.Do(prepared)
	if err != nil {
		return answer{}, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header}, body, err
}

// mustSucceed repeats a request until it succeeds.
func (c *cluster) mustSucceed(r request, result any) {
	c.await("an answer to "+r.path, func() bool { return c.send(c.anyNode(), r, result).ok() })
}
