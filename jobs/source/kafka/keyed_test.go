package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tine-stream/tine/jobs/catalog"
)

func deletion(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

func put(value string) *kgo.Record { return &kgo.Record{Value: []byte(value)} }

const users = `
name: t
sources:
  users: {fields: {name: text, id: {type: int, path: user.id}}, key: [id], kafka: {connection: bus, topic: events}}
views:
  counted: select count(*) as users from users
`

func TestARecordWithNoValueDeletesTheRowOfItsKey(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	for id := 1; id <= 5; id++ {
		c.send(put(fmt.Sprintf(`{"user":{"id":%d},"name":"old"}`, id)))
	}
	s := c.serve(users)
	s.awaitRows("counted", `{"users":5}`)
	c.send(deletion(` 1`), deletion(`{"id":2}`), deletion(`{"user":{"id":3}}`), deletion(`99`),
		deletion(`five`), deletion(`{"other":5}`), deletion(`5,"id":5`), deletion(`null`), &kgo.Record{},
		deletion(`4`), put(`{"user":{"id":4},"name":"new"}`))
	s.awaitRows("users", `{"id":4,"name":"new"} {"id":5,"name":"old"}`)
	s.wantRows("counted", `{"users":2}`)
	const noRow = ": the record has no value, and its key names no row to delete: "
	s.wantDeadLetters("partition 0, offset 9"+noRow+"malformed JSON", "partition 0, offset 10"+noRow+`field "id"`, "partition 0, offset 11"+noRow,
		"partition 0, offset 12"+noRow, "partition 0, offset 13: the record has neither")
}

const stock = `
name: t
batch_size: 97
sources:
  stock:
    fields: {version: int, item: int, gone: bool, shop: text}
    key: [shop, item]
    version: version
    delete_if: gone
    kafka: {connection: bus, topic: events}
streams:
  spread: {from: stock, steps: [parallelism_hint: 4]}
views:
  summed: select count(*) as items, sum(version) as versions from stock
`

// stockModel is the source stock, a record at a time.
type stockModel struct {
	dice             *rand.Rand
	rows, tombstones map[string]int
}

// next makes up a record. Only some runs have deletions, so that batches of tuples and of changes alternate.
func (m *stockModel) next(deletes bool) *kgo.Record {
	key := fmt.Sprintf(`"shop":"%c","item":%d`, 'a'+m.dice.IntN(3), 10+m.dice.IntN(60))
	if deletes && m.dice.IntN(4) == 0 {
		delete(m.rows, key)
		return deletion("{" + key + "}")
	}
	version, gone := 1+m.dice.IntN(50), m.dice.IntN(10) == 0
	switch {
	case version < cmp.Or(m.rows[key], m.tombstones[key]):
	case gone:
		delete(m.rows, key)
		m.tombstones[key] = version
	default:
		delete(m.tombstones, key)
		m.rows[key] = version
	}
	return put(fmt.Sprintf(`{%s,"version":%d,"gone":%t}`, key, version, gone))
}

func (m *stockModel) await(s *server, moreFields string) {
	s.t.Helper()
	var rows []string
	sum := 0
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		rows, sum = append(rows, fmt.Sprintf(`{%s,"version":%d,"gone":false%s}`, key, m.rows[key], moreFields)), sum+m.rows[key]
	}
	s.awaitRows("stock", strings.Join(rows, " "))
	s.wantRows("summed", fmt.Sprintf(`{"items":%d,"versions":%d}`, len(rows), sum))
}

func TestDeletionsKeepTheirOrderWithVersionsParallelismAndRebuilds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.serve(stock)
	m := &stockModel{rand.New(rand.NewPCG(1, 2)), map[string]int{}, map[string]int{}}
	produce := func(deletes bool) {
		all := make([]*kgo.Record, 500)
		for i := range all {
			all[i] = m.next(deletes)
		}
		c.send(all...)
	}
	for round := range 4 {
		produce(round%2 == 1)
		m.await(s, "")
	}
	s.whileStopped(func() { produce(true) })
	m.await(s, "")

	// The new version finds deletions in its backlog, and the rebuild all of them.
	_, err := s.Catalog.Pause(t.Context(), "t")
	check(t, err)
	produce(true)
	awaitWords(t, s.checkpoints, `"next":3000,`)
	s.put(strings.Replace(stock, "hint: 4", "hint: 2", 1), catalog.UpdateRequest{})
	_, err = s.Catalog.Resume(t.Context(), "t")
	check(t, err)
	m.await(s, "")
	s.put(strings.Replace(stock, "shop: text", "shop: text, unit: {type: text, default: kg}", 1), catalog.UpdateRequest{Rebuild: true})
	awaitEqual(t, s.version, "3")
	m.await(s, `,"unit":"kg"`)
	produce(true)
	m.await(s, `,"unit":"kg"`)
	s.wantDeadLetters()
}

func (s *server) version() string { return fmt.Sprint(s.topology().Version) }

func TestARebuildIsRefusedIfItCouldNotRepeatTheDeletions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.send(put(`{"user":{"id":1},"name":"a"}`), put(`{"user":{"id":2},"name":"b"}`), deletion("1"))
	s := c.serve(users)
	s.awaitRows("users", `{"id":2,"name":"b"}`)
	for _, key := range []string{"key: [name], ", "key: [id, name], ", ""} {
		err := s.tryPut(strings.Replace(users, "key: [id], ", key, 1), catalog.UpdateRequest{Rebuild: true})
		if err == nil || !strings.Contains(err.Error(), "by a key that the source no longer has") {
			t.Errorf("with %q: got %v", key, err)
		}
	}
}
