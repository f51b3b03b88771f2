package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/tine-stream/tine/jobs/catalog"
)

func TestRemovedRecordsFailTheConnectorUntilEachLossIsSkipped(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.produce(0, numbers(1, 3)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(3))
	s.whileStopped(func() {
		c.produce(0, numbers(100, 106)...)
		c.produce(1, numbers(100, 101)...)
		c.produce(0, numbers(4, 5)...)
		check(t, c.DeleteRecords("events", 0, 10))
		check(t, c.DeleteRecords("events", 1, 2))
	})
	s.awaitStatus("failed 2", "9 records are lost", "partition 0 starts at offset 10, and 3 was to be read next", "skip_lost: 1")
	s.wantRows("totals", sumTo(3))
	s.put(with(totals, "skip_lost: 1"), catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(5))
	awaitWords(t, s.log.String, "goes on past lost records", "9 records are lost")

	s.whileStopped(func() {
		c.growTo(3)
		c.produce(2, numbers(100, 100)...)
		check(t, c.DeleteRecords("events", 2, 1))
	})
	s.awaitStatus("failed", "1 record is lost", "partition 2", "skip_lost: 2")
}

func TestRecordsThatGoJustBeforeTheirFetchAreALoss(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	s := c.serve(totals)
	s.awaitStatus("running")
	c.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.DropControl()
		c.SleepControl(func() {
			if err := c.DeleteRecords("events", 0, 1); err != nil {
				t.Error(err)
			}
		})
		return nil, nil, false
	})
	c.produce(0, numbers(1, 1)...)
	s.awaitStatus("failed", "1 record is lost")
}

func TestRecordsThatWentBeforeTheStartAreNoLoss(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.produce(0, append(numbers(100, 102), numbers(1, 2)...)...)
	check(t, c.DeleteRecords("events", 0, 3))
	c.serve(totals).awaitRows("totals", sumTo(2))
}

func (c *cluster) makeTopicAgain(values ...string) {
	check(c.t, c.DeleteTopic("events"))
	check(c.t, c.CreateTopic("events", 1, nil))
	c.producer = c.client()
	c.produce(0, values...)
}

func TestATopicThatIsMadeAgainFailsEvenIfItHasTheOffsets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.produce(0, numbers(1, 3)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(3))
	c.makeTopicAgain(numbers(4, 9)...)
	s.awaitStatus("failed", "0 records are lost for certain", "deleted and made again")
	s.wantRows("totals", sumTo(3))
	s.put(with(totals, "skip_lost: 1"), catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(9))
}

func TestAPartitionThatShrinksStaysFailedWhenItGrowsAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, kfake.MaxVersions(kversion.V2_6_0())) // It gives no topic ids.
	c.produce(0, numbers(1, 5)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(5))
	s.whileStopped(func() { c.makeTopicAgain(numbers(100, 101)...) })
	s.awaitStatus("failed 0", "3 records are lost", "read up to offset 5, and then cut back to 2")
	c.produce(0, numbers(6, 12)...)
	s.awaitStatus("failed 7", "3 records are lost")
	s.put(with(totals, "skip_lost: 1"), catalog.UpdateRequest{})
	s.awaitRows("totals", sumTo(12))
}

func TestANewLeaderThatLacksRecordsFailsTheConnector(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.produce(0, numbers(1, 5)...)
	s := c.serve(totals)
	s.awaitRows("totals", sumTo(5))
	// kfake has no unclean elections, so this answers as a leader would that got only the first records.
	c.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "events", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		return response, nil, true
	})
	c.ShufflePartitionLeaders()
	c.produce(0, numbers(6, 9)...)
	s.awaitStatus("failed", "2 records are lost", "cut back to 3")
	s.wantRows("totals", sumTo(5))
}
