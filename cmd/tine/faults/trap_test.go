package faults

import (
	"slices"
	"strings"
)

// A prey tells a kind of transaction by its statements.
type prey func(sql string) bool

func anAppend(sql string) bool { return strings.Contains(sql, "tine.append(") || anUnkeyedAppend(sql) }

func anUnkeyedAppend(sql string) bool { return strings.Contains(sql, "SET accepted = accepted +") }

func aCommit(sql string) bool { return strings.Contains(sql, "tine.fence(") }

// aBareCommit has no outputs, whose primary key would stop a stale commit even if the fence did not.
func aBareCommit(sql string) bool { return aCommit(sql) && !strings.Contains(sql, "_feeds") }

// A trap stops one transaction at the message that would end it.
type trap struct {
	prey   prey
	caught chan *catch
}

// A catch is a transaction that a proxy is holding back.
type catch struct {
	*link
	// Neither has been sent. The end is Sync or COMMIT or, in a COPY, its last message.
	body, end []byte
	released  chan struct{}
}

// spring waits while the test has its way with a transaction, and returns what is left to send of it.
func (t *trap) spring(l *link, body, end []byte) []byte {
	c := &catch{l, body, end, make(chan struct{})}
	t.caught <- c
	select {
	case <-c.released:
		return slices.Concat(c.body, c.end)
	case <-l.proxy.open.Done():
		return nil
	}
}

// takeLocks lets Postgres run all but the end.
func (c *catch) takeLocks() {
	c.send(c.body)
	c.body = nil
}

func (c *catch) release() { close(c.released) }

// setTrap catches the next such transaction of any node. The function that it returns waits for that.
func (c *cluster) setTrap(p prey) func() *catch {
	t := &trap{p, make(chan *catch, 1)}
	c.trap.Store(t)
	return func() *catch {
		c.await("a transaction to trap", func() bool { return len(t.caught) > 0 })
		return <-t.caught
	}
}

func (c *cluster) catch(p prey) *catch { return c.setTrap(p)() }
