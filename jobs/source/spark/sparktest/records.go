package sparktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const startTimeout = 3 * time.Minute

type executor struct {
	ID                          string
	IsActive                    bool
	ActiveTasks, CompletedTasks int
}

// TasksByExecutor returns how many tasks each executor has completed since the server started, by Spark's own records.
// A worker has one executor at a time.
func (c *Cluster) TasksByExecutor(t testing.TB) map[string]int {
	t.Helper()
	executors, err := c.executors()
	check(t, err)
	tasks := map[string]int{}
	for _, e := range executors {
		tasks[e.ID] = e.CompletedTasks
	}
	return tasks
}

// RunningTasks returns how many tasks the executors are running.
func (c *Cluster) RunningTasks(t testing.TB) (tasks int) {
	t.Helper()
	executors, err := c.executors()
	check(t, err)
	for _, e := range executors {
		tasks += e.ActiveTasks
	}
	return tasks
}

// RunningJobs returns how many of Spark's jobs have not ended.
func (c *Cluster) RunningJobs(t testing.TB) int {
	t.Helper()
	var jobs []struct{}
	check(t, c.readRecords("jobs?status=running", &jobs))
	return len(jobs)
}

func (c *Cluster) executors() (executors []executor, err error) {
	err = c.readRecords("allexecutors", &executors)
	return slices.DeleteFunc(executors, func(e executor) bool { return e.ID == "driver" }), err
}

func (c *Cluster) readRecords(path string, into any) error {
	var applications []struct{ ID string }
	root := c.serverUI + "/api/v1/applications/"
	if err := getJSON(root, &applications); err != nil {
		return err
	}
	if len(applications) == 0 {
		return errors.New("the server has no application yet")
	}
	return getJSON(root+applications[0].ID+"/"+path, into)
}

func getJSON(url string, into any) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}

func (c *Cluster) masterAnswers() error { return getJSON(c.masterUI+"/json/", new(struct{})) }

func (c *Cluster) serverAnswers() error {
	executors, err := c.executors()
	if err != nil {
		return err
	}
	if active := slices.DeleteFunc(executors, func(e executor) bool { return !e.IsActive }); len(active) != len(c.workers) {
		return fmt.Errorf("it has %d executors", len(active))
	}
	connection, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "sc://"))
	if err != nil {
		return err
	}
	return connection.Close()
}

// launch starts some processes and polls until they are ready, since Spark gives no signal.
func launch(ready func() error, processes ...*process) error {
	for _, p := range processes {
		if err := p.start(); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(200 * time.Millisecond) {
		if err := ready(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("cannot start Spark: %w\n%s", err, processes[0].logTail())
		}
	}
}
