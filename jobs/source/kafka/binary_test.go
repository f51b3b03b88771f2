//go:build extended

package kafka

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

// process is the real binary, with the topology totals.
type process struct {
	*apptest.Server
	t      *testing.T
	binary apptest.Binary
	flags  []string
}

func startProcess(t *testing.T, hosts string) *process {
	p := &process{t: t, binary: apptest.Build(t, "../../../cmd/tine")}
	p.flags = []string{"--database-url=" + pgtest.Database(t), "--connection=bus=kafka://" + hosts}
	p.start()
	p.Do(t, http.StatusCreated, http.MethodPut, "/v1/topologies/t", totals)
	return p
}

func (p *process) start() { p.Server = p.binary.Serve(p.t, p.flags...) }

func (p *process) get(path string) string {
	return p.Do(p.t, http.StatusOK, http.MethodGet, "/v1/topologies/t"+path, "")
}

func (p *process) job() string    { return p.get("/job") }
func (p *process) totals() string { return p.get("/states/totals") }

// awaitMoreTuples returns once the log has grown, and so the connector is at work.
func (p *process) awaitMoreTuples() {
	accepted := func() string {
		var job struct {
			Accepted json.Number `json:"accepted_batch_id"`
		}
		check(p.t, json.Unmarshal([]byte(p.job()), &job))
		return job.Accepted.String()
	}
	before := accepted()
	await(p.t, accepted, func(got string) bool { return got != before }, "another batch")
}

// killWhileProducing kills the server several times, while produce is called with 0, 1 and so on. It returns the number of calls.
func (p *process) killWhileProducing(produce func(round int) error) (rounds int) {
	done := make(chan struct{})
	var producing sync.WaitGroup
	producing.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ; rounds++ {
			select {
			case <-done:
				return
			case <-pace:
			}
			if err := produce(rounds); err != nil {
				p.t.Error(err)
				return
			}
		}
	})
	defer producing.Wait()
	defer close(done)
	for range 3 {
		p.awaitMoreTuples()
		p.Kill(p.t)
		p.start()
	}
	return //nolint:nakedret // The producer counts on until the deferred wait.
}

func TestBinaryCountsEachCommittedRecordOfKfakeOnceThroughKills(t *testing.T) {
	t.Parallel()
	const each = 50
	c := newCluster(t, 3)
	p := startProcess(t, c.hosts())
	producer := c.client(kgo.TransactionalID("producer"))
	transact := func(how kgo.TransactionEndTry, partition int32, values []string) error {
		return cmp.Or(producer.BeginTransaction(), producer.ProduceSync(t.Context(), records(partition, values...)...).FirstErr(), producer.EndTransaction(t.Context(), how))
	}
	n := each * p.killWhileProducing(func(round int) error {
		values := numbers(round*each+1, (round+1)*each)
		return cmp.Or(transact(kgo.TryCommit, int32(round%3), values), transact(kgo.TryAbort, int32(round%2), values))
	})
	c.growTo(4)
	c.produce(3, numbers(n+1, n+10)...)
	awaitWords(t, p.totals, sumTo(n+10))
	awaitWords(t, p.job, `"kind":"kafka","status":"running","lag":0`)
}

// mockCluster is librdkafka's, which lasts as long as the kcat that it runs in. It makes a topic with four partitions on first use.
type mockCluster struct {
	t     *testing.T
	hosts string
}

func startMockCluster(t *testing.T) *mockCluster {
	kcat := exec.Command("kcat", "-P", "-b", "127.0.0.1:1", "-t", "unused", "-X", "test.mock.num.brokers=3") // The mock takes the place of -b.
	input, err := kcat.StdinPipe()
	check(t, err)
	output, err := kcat.StderrPipe()
	check(t, err)
	check(t, kcat.Start())
	var draining sync.WaitGroup
	t.Cleanup(func() {
		check(t, input.Close())
		draining.Wait()
		_ = kcat.Wait() // It has produced nothing, so its status says nothing.
	})
	announcement := regexp.MustCompile(`replaced with (\S+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if found := announcement.FindStringSubmatch(lines.Text()); found != nil {
			draining.Go(func() { _, _ = io.Copy(io.Discard, output) })
			return &mockCluster{t, found[1]}
		}
	}
	t.Fatal("kcat has started no mock cluster")
	return nil
}

func (m *mockCluster) produce(partition int, values []string, arguments ...string) error {
	kcat := exec.CommandContext(m.t.Context(), "kcat", append([]string{"-P", "-b", m.hosts, "-t", "events", "-p", fmt.Sprint(partition)}, arguments...)...)
	kcat.Stdin = strings.NewReader(strings.Join(values, "\n") + "\n")
	if output, err := kcat.CombinedOutput(); err != nil {
		return fmt.Errorf("kcat: %w\n%s", err, output)
	}
	return nil
}

func TestBinaryCountsEachRecordOfKcatOnceThroughKills(t *testing.T) {
	t.Parallel()
	const each = 20
	m := startMockCluster(t)
	check(t, m.produce(0, []string{"not JSON"}))
	p := startProcess(t, m.hosts)
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	n := each * p.killWhileProducing(func(round int) error {
		return m.produce(round%4, numbers(round*each+1, (round+1)*each), "-X", "compression.codec="+codecs[round%len(codecs)])
	})
	check(t, m.produce(1, numbers(n+1, n+5), "-X", "transactional.id=producer"))
	awaitWords(t, p.totals, sumTo(n+5))
	awaitWords(t, p.job, `"status":"running","lag":0`)
	awaitWords(t, func() string { return p.get("/dead-letters") }, "partition 0, offset 0: malformed JSON")
}

func TestBinaryReportsWhatTheMockClusterHasDropped(t *testing.T) {
	t.Parallel()
	m := startMockCluster(t)
	check(t, m.produce(2, numbers(1, 3)))
	p := startProcess(t, m.hosts)
	awaitWords(t, p.totals, sumTo(3))
	p.Terminate(t)

	// The mock keeps 5 MiB of a partition.
	const sent = 20
	check(t, m.produce(2, slices.Repeat([]string{`{"n":0,"padding":"` + strings.Repeat("x", 500_000) + `"}`}, sent)))
	p.start()
	awaitWords(t, p.job, `"status":"failed"`, "records are lost", "3 was to be read next")
	var lost int
	_, err := fmt.Sscan(regexp.MustCompile(`\d+ records are lost`).FindString(p.job()), &lost)
	check(t, err)
	p.Do(t, http.StatusOK, http.MethodPut, "/v1/topologies/t", with(totals, "skip_lost: 1"))
	awaitWords(t, p.totals, fmt.Sprintf(`{"count":%d,"sum":6}`, 3+sent-lost))
}
