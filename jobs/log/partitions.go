package log

import (
	"encoding/json"
	"fmt"

	"github.com/tine-stream/tine/engine/exec"
)

// partitionsFormat is the byte before the JSON of an entry's exec.PartitionMark.
const partitionsFormat = 1

func (e *Entry) appendPartitions(dst []byte) []byte {
	mark, _ := json.Marshal(e.Partitions) // numbers and strings always marshal
	return append(append(dst, partitionsFormat), mark...)
}

func parsePartitions(data []byte) (*exec.PartitionMark, error) {
	if len(data) == 0 {
		return nil, errTruncated
	}
	if data[0] != partitionsFormat {
		return nil, fmt.Errorf("it names partitions in format %d, and this version of tine reads format %d", data[0], partitionsFormat)
	}
	mark := new(exec.PartitionMark)
	return mark, json.Unmarshal(data[1:], mark)
}
