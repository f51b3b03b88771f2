// Package sparktest gives tests a real Spark: a standalone master, two workers and a Connect server, on loopback.
package sparktest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// Cluster is a Spark that this process has started.
type Cluster struct {
	// URL is the Connect server's.
	URL string

	folder         string
	master, server *process
	workers        [2]*process
	// masterUI and serverUI are the addresses of their records.
	masterUI, serverUI string
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Main runs a package's tests and stops the cluster, if they started it. It returns the exit code.
func Main(m *testing.M) int {
	defer Stop()
	return m.Run()
}

// Stop stops the cluster, if it was started. It is for a TestMain that cannot call Main.
func Stop() {
	if shared.cluster != nil {
		shared.cluster.stop()
	}
}

// URL returns TINE_TEST_SPARK_URL or, if that is not set, the URL of the Shared cluster.
func URL(t testing.TB) string {
	t.Helper()
	if url := os.Getenv("TINE_TEST_SPARK_URL"); url != "" {
		return url
	}
	return Shared(t).URL
}

// Shared returns this process's own cluster, which the first call starts from the Spark in SPARK_HOME.
// A test that kills part of it must start that again, and not run in parallel.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.once.Do(func() {
		shared.cluster = new(Cluster)
		shared.err = shared.cluster.start()
	})
	check(t, shared.err)
	return shared.cluster
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *Cluster) start() (err error) {
	if os.Getenv("SPARK_HOME") == "" {
		return errors.New("set SPARK_HOME, or run make test-spark")
	}
	c.folder, err = os.MkdirTemp("", "tine-spark-")
	if err != nil {
		return err
	}
	ports, err := freePorts(4)
	if err != nil {
		return err
	}
	masterPort, masterUIPort, serverPort, serverUIPort := ports[0], ports[1], ports[2], ports[3]
	master := "spark://127.0.0.1:" + masterPort
	c.URL, c.masterUI, c.serverUI = "sc://127.0.0.1:"+serverPort, "http://127.0.0.1:"+masterUIPort, "http://127.0.0.1:"+serverUIPort
	c.master = c.newProcess("master", "spark-class", "org.apache.spark.deploy.master.Master",
		"--host", "127.0.0.1", "--port", masterPort, "--webui-port", masterUIPort)
	for i := range c.workers {
		name := fmt.Sprint("worker", i)
		c.workers[i] = c.newProcess(name, "spark-class", "org.apache.spark.deploy.worker.Worker", "--host", "127.0.0.1",
			"--webui-port", "0", "--cores", "1", "--memory", "2g", "--work-dir", filepath.Join(c.folder, name), master)
	}
	c.server = c.newProcess("server", "spark-submit", "--master", master, "--driver-memory", "2g", "--executor-memory", "2g",
		"--class", "org.apache.spark.sql.connect.service.SparkConnectServer",
		"--conf", "spark.connect.grpc.binding.address=127.0.0.1", "--conf", "spark.connect.grpc.binding.port="+serverPort,
		"--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.ui.port="+serverUIPort,
		"--conf", "spark.ui.liveUpdate.period=0", "--conf", "spark.sql.shuffle.partitions=4", "spark-internal")
	if err := launch(c.masterAnswers, c.master); err != nil {
		return err
	}
	return launch(c.serverAnswers, c.server, c.workers[0], c.workers[1])
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // only once all are chosen, so that they differ
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func (c *Cluster) stop() {
	if c.server != nil {
		for _, p := range []*process{c.server, c.workers[0], c.workers[1], c.master} {
			p.kill()
		}
	}
	_ = os.RemoveAll(c.folder)
}

// KillWorker kills the first worker and its executor, with no warning.
func (c *Cluster) KillWorker() { c.workers[0].kill() }

// StartWorker starts it again, and waits until it has an executor.
func (c *Cluster) StartWorker(t testing.TB) {
	t.Helper()
	check(t, launch(c.serverAnswers, c.workers[0]))
}

// KillServer kills the Connect server, with no warning. Its records go with it.
func (c *Cluster) KillServer() { c.server.kill() }

// StartServer starts it again on the same port, and waits until each worker has an executor for it.
func (c *Cluster) StartServer(t testing.TB) {
	t.Helper()
	check(t, launch(c.serverAnswers, c.server))
}
