package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store/upstream"
)

const (
	positionName   = "position"
	positionFormat = 1
)

// position is the checkpoint of a job's tables on one connection. The zero value is that of a job which has copied nothing.
type position struct {
	Format int `json:"format"`
	// Version is that of the topology which it was stored for.
	Version int    `json:"version"`
	Slot    string `json:"slot"`
	// History and Started are those of the database's server, and Publications digests the versions of the slot's.
	History      string `json:"history"`
	Started      int64  `json:"started"`
	Publications string `json:"publications"`
	// Next is the place in the WAL before which the log has every transaction. Last is the last of those that the slot has sent,
	// by which a server that has gone back in time is found out.
	Next upstream.LSN    `json:"next"`
	Last upstream.Commit `json:"last"`
	// Origin is where the slot began. One that is before it is an older slot of the same name, which a restore has brought back.
	Origin upstream.LSN `json:"origin"`
	// Shapes has, by source, that of its table when that was copied.
	Shapes map[string]shape `json:"shapes"`
}

// readPosition also returns the checkpoint's text, which is empty if there is none.
func readPosition(ctx context.Context, j *registry.Job, c connector.Connection) (p position, text string, err error) {
	values, err := j.Log.Checkpoints(ctx, connector.TableScope(c.Name), []string{positionName})
	if text = values[positionName]; err != nil || text == "" {
		return p, "", err
	}
	if err := json.Unmarshal([]byte(text), &p); err != nil || p.Format != positionFormat {
		return p, "", failf("the connector's position has format %d, and this version of tine reads format %d", p.Format, positionFormat)
	}
	return p, text, nil
}

func (p position) text() string {
	p.Format = positionFormat
	text, _ := json.Marshal(p) // numbers and strings always marshal
	return string(text)
}

// shape digests all that can change a table's rows, as a source has them, without a message being sent.
type shape struct {
	Digest string `json:"digest"`
	// Labels has, by column, how many labels its enum had. Those are digested, and any that are added later change nothing.
	Labels map[string]int `json:"labels,omitempty"`
}

// shapeOf returns that of a table which has all of a source's columns.
func shapeOf(table *upstream.Table, source *plan.Source) shape {
	labels := map[string]int{}
	for _, field := range source.Fields {
		if c := findColumn(table, field.Name); c.Labels != nil {
			labels[c.Name] = len(c.Labels)
		}
	}
	return shape{digestOf(table, source, labels), labels}
}

// fits reports whether a table still has this shape.
func (s shape) fits(table *upstream.Table, source *plan.Source) bool {
	return s.Digest == digestOf(table, source, s.Labels)
}

func digestOf(table *upstream.Table, source *plan.Source, labels map[string]int) string {
	text := fmt.Appendln(nil, source.State.Mirror.Signature)
	for _, m := range table.Members {
		text = fmt.Appendln(text, m.OID, m.Storage)
		for _, e := range m.Entries {
			text = fmt.Appendln(text, e.OID)
		}
	}
	for _, field := range source.Fields {
		c := findColumn(table, field.Name)
		text = fmt.Appendf(text, "%d %d %q\n", c.Number, c.Base, c.Labels[:min(labels[c.Name], len(c.Labels))])
	}
	return digest(text)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:16])
}
