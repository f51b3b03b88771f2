package column

import "iter"

// Chains sorts members, numbered in the order that they are added, into numbered groups, with no pointer for either.
// The zero value has no groups.
type Chains struct {
	groups []chain
	next   []int32
}

type chain struct{ first, last, count int32 }

// Grow adds n empty groups.
func (c *Chains) Grow(n int) { c.groups = append(c.groups, make([]chain, n)...) }

// Reset drops every group.
func (c *Chains) Reset() { c.groups, c.next = c.groups[:0], c.next[:0] }

// Size returns the bytes in use.
func (c *Chains) Size() int { return 12*len(c.groups) + 4*len(c.next) }

// Add puts the next member at the end of the group.
func (c *Chains) Add(group int32) {
	member, g := int32(len(c.next)), &c.groups[group]
	c.next = append(c.next, 0)
	if g.count == 0 {
		g.first = member
	} else {
		c.next[g.last] = member
	}
	g.last = member
	g.count++
}

// Clear empties a group. Its former members keep their numbers.
func (c *Chains) Clear(group int32) { c.groups[group] = chain{} }

// Count returns the number of members in the group.
func (c *Chains) Count(group int32) int { return int(c.groups[group].count) }

// Last returns the last member of a group that has any.
func (c *Chains) Last(group int32) int32 { return c.groups[group].last }

// After yields the n members that follow one in its group.
func (c *Chains) After(member int32, n int) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for left, at := n, c.next[member]; left > 0 && yield(at); left-- {
			at = c.next[at]
		}
	}
}

// Of yields the group's members in order.
func (c *Chains) Of(group int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		member := c.groups[group].first
		for left := c.groups[group].count; left > 0 && yield(member); left-- {
			member = c.next[member]
		}
	}
}
