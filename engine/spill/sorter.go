package spill

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// A run is sorted as words that have a row's rank above its number. maxRunBytes keeps the numbers within rowBits.
	rowBits     = 24
	maxRunBytes = 32 << 20
	// MaxRank is the greatest rank that a row can have.
	MaxRank int64 = 1<<(64-rowBits) - 1

	// mostMerged is how many runs are merged at once.
	mostMerged = 64
)

// blockBytes returns the size of a run's blocks. A merge holds one of each run, which makes an eighth of the ceiling,
// unless that would take a round trip to the store for every few rows.
func (s *Space) blockBytes() int { return int(min(max(s.Ceiling()/8/mostMerged, 4<<10), 256<<10)) }

// Sorter is a stable external merge sort of rows by a number, their rank. All rows are added before any is read.
type Sorter struct {
	space  *Space
	holder Holder
	// unsorted has the rows that are in no run yet, with their ranks as the last column. It may be nil.
	unsorted *column.Table
	// runs are each in order, and those added earlier come first.
	runs [][]Block
	// merge is set by the first call of Next.
	merge *merge
}

// NewSorter returns a sorter with no rows.
func (s *Space) NewSorter() *Sorter { return &Sorter{space: s, holder: s.NewHolder()} }

// Add copies the selected rows, of which the i-th has ranks[i]. The same columns must be nil in every call.
func (s *Sorter) Add(rows column.Rows, ranks []int64) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	if s.unsorted == nil {
		s.unsorted = emptyLike(rows.Cols)
		s.unsorted.Cols = append(s.unsorted.Cols, column.NewVector(column.Int.Type()))
	}
	for i, col := range rows.Cols {
		if col != nil {
			s.unsorted.Cols[i].AppendRows(col, rows.Sel)
		}
	}
	rankColumn := s.unsorted.Cols[len(rows.Cols)]
	rankColumn.Ints = append(rankColumn.Ints, ranks...)
	s.unsorted.Len += len(rows.Sel)
	if size := s.unsorted.Size(); !s.holder.TooLarge(size) && size < maxRunBytes {
		return nil
	}
	return s.endRun(true)
}

func ranksOf(table *column.Table) []int64 { return table.Cols[len(table.Cols)-1].Ints }

// endRun makes a run of the unsorted rows.
func (s *Sorter) endRun(spills bool) error {
	table := s.unsorted
	if table == nil {
		return nil
	}
	words := make([]uint64, table.Len)
	for row, rank := range ranksOf(table) {
		words[row] = uint64(rank)<<rowBits | uint64(row)
	}
	slices.Sort(words)
	var run []Block
	var rows []int32
	for part := range slices.Chunk(words, s.space.blockBytes()/(table.Size()/table.Len)+1) {
		rows = rows[:0]
		for _, word := range part {
			rows = append(rows, int32(word&(1<<rowBits-1)))
		}
		block := Block{Table: emptyLike(table.Cols)}
		block.Table.Append(column.Rows{Cols: table.Cols, Sel: rows})
		if spills {
			if err := s.space.Spill(&block); err != nil {
				return err
			}
		}
		run = append(run, block)
	}
	s.runs, s.unsorted = append(s.runs, run), nil
	if spills {
		s.holder.Set(0)
	}
	return nil
}

// endLastRun is endRun once all rows have been added. Nothing will ask the sorter for its memory after that, so the run
// stays in memory only if it is small.
func (s *Sorter) endLastRun() error { return s.endRun(int64(s.holder.bytes) > s.space.Ceiling()/16) }

// Next returns the next rows in order, and their ranks: at most so many, and only those with a rank up to through.
// It returns no rows if there are none such. They are valid until the next call.
func (s *Sorter) Next(through int64, most int) (column.Rows, []int64, error) {
	if s.merge == nil {
		if err := s.startMerge(); err != nil {
			return column.Rows{}, nil, err
		}
	}
	const vectorBlocks = 4 // A vector of wide rows is cut short.
	table, err := s.merge.next(through, most, vectorBlocks*s.space.blockBytes())
	if len(s.merge.cursors) == 0 {
		s.holder.Set(0)
	}
	if err != nil || table == nil {
		return column.Rows{}, nil, err
	}
	rows := table.Rows()
	rows.Cols = slices.Clip(rows.Cols[:len(rows.Cols)-1])
	return rows, ranksOf(table), nil
}

func (s *Sorter) startMerge() (err error) {
	if err := s.endLastRun(); err != nil {
		return err
	}
	for len(s.runs) > mostMerged {
		var longer [][]Block
		for runs := range slices.Chunk(s.runs, mostMerged) {
			run, err := s.mergeToRun(runs)
			if err != nil {
				return err
			}
			longer = append(longer, run)
		}
		s.runs = longer
	}
	s.merge, err = newMerge(s.space, s.runs)
	s.runs = nil
	return err
}

func (s *Sorter) mergeToRun(runs [][]Block) (run []Block, err error) {
	m, err := newMerge(s.space, runs)
	for err == nil && len(m.cursors) > 0 {
		var block Block
		block.Table, err = m.next(MaxRank, math.MaxInt32, s.space.blockBytes())
		if err == nil {
			err = s.space.Spill(&block)
		}
		run = append(run, block)
	}
	return run, err
}

// Close gives back the memory of any rows that have not been read.
func (s *Sorter) Close() {
	s.holder.Set(0)
	s.unsorted, s.runs, s.merge = nil, nil, nil
}

// merge reads several runs as one. It is a heap of their cursors, with the one whose row comes next on top.
type merge struct {
	space   *Space
	cursors []*cursor
	out     *column.Table
}

// cursor is at a row of one run's block.
type cursor struct {
	// run settles ties, which makes the sort stable.
	run   int
	table *column.Table
	ranks []int64
	row   int
	later []Block
}

func newMerge(space *Space, runs [][]Block) (*merge, error) {
	m := &merge{space: space}
	for i, run := range runs {
		c := &cursor{run: i, later: run}
		if err := c.readBlock(space); err != nil {
			return nil, err
		}
		m.cursors = append(m.cursors, c)
	}
	heap.Init(m)
	return m, nil
}

func (c *cursor) readBlock(space *Space) (err error) {
	c.table, err = space.Read(c.later[0])
	if err == nil {
		c.later[0] = Block{}
		c.ranks, c.row, c.later = ranksOf(c.table), 0, c.later[1:]
	}
	return err
}

func (c *cursor) rank() int64 { return c.ranks[c.row] }

// next is Sorter.Next with a bound on bytes. It returns nil for no rows, and keeps the ranks as the last column.
func (m *merge) next(through int64, most, bytes int) (*column.Table, error) {
	if len(m.cursors) == 0 || m.cursors[0].rank() > through {
		return nil, nil
	}
	if m.out == nil {
		m.out = emptyLike(m.cursors[0].table.Cols)
	}
	m.out.Reset()
	for len(m.cursors) > 0 && m.cursors[0].rank() <= through && m.out.Len < most && m.out.Size() < bytes {
		c, last := m.cursors[0], min(through, m.lastRankOfTop())
		start, end := c.row, min(c.table.Len, c.row+most-m.out.Len)
		for c.row < end && c.rank() <= last {
			c.row++
		}
		m.out.Append(column.Rows{Cols: c.table.Cols, Sel: column.All(c.row)[start:]})
		switch {
		case c.row < c.table.Len:
		case len(c.later) == 0:
			heap.Pop(m)
			continue
		default:
			if err := c.readBlock(m.space); err != nil {
				return nil, err
			}
		}
		heap.Fix(m, 0)
	}
	return m.out, nil
}

// lastRankOfTop returns the greatest rank up to which the top cursor's rows come before those of all the others.
func (m *merge) lastRankOfTop() int64 {
	last := MaxRank
	for _, child := range m.cursors[1:min(3, len(m.cursors))] {
		if child.run < m.cursors[0].run {
			last = min(last, child.rank()-1)
		} else {
			last = min(last, child.rank())
		}
	}
	return last
}

func (m *merge) Len() int      { return len(m.cursors) }
func (m *merge) Swap(i, j int) { m.cursors[i], m.cursors[j] = m.cursors[j], m.cursors[i] }
func (m *merge) Push(c any)    { m.cursors = append(m.cursors, c.(*cursor)) }

func (m *merge) Less(i, j int) bool {
	a, b := m.cursors[i], m.cursors[j]
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.run, b.run)) < 0
}

func (m *merge) Pop() any {
	last := m.cursors[len(m.cursors)-1]
	m.cursors = slices.Delete(m.cursors, len(m.cursors)-1, len(m.cursors))
	return last
}
