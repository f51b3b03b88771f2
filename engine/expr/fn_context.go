package expr

import "github.com/tine-stream/tine/engine/column"

var contextFunctions = []*overload{
	fromContext("now", func(ctx *Context) int64 { return ctx.Now }, tTimestamp).ofKind(instant),
	fromContext("batch_id", func(ctx *Context) int64 { return int64(ctx.BatchID) }, tInt),
	fromContext("partition_index", func(ctx *Context) int64 { return int64(ctx.PartitionIndex) }, tInt),
	fromContext("partition_count", func(ctx *Context) int64 { return int64(ctx.PartitionCount) }, tInt),
}

func fromContext(name string, read func(*Context) int64, result column.Type) *overload {
	return define(name).contextual().total().gives(result, func(c *call) {
		value := read(c.ctx)
		for _, row := range c.sel {
			c.out.Ints[row] = value
		}
	})
}
