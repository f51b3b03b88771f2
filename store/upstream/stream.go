package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// The messages of a Stream. A transaction comes whole, between its Begin and its End, and only once it has committed.
type (
	// Begin starts a transaction.
	Begin struct {
		Commit
		XID uint32
	}
	// End ends a transaction. Next is the position after it.
	End struct{ Next LSN }
	// Progress says that all transactions before a position have been sent. IsUrgent says that the server wants to hear how far
	// that is stored, as it does before it shuts down.
	Progress struct {
		Next     LSN
		IsUrgent bool
	}
	// Relation names the columns that the rows of a table have from now on.
	Relation struct {
		OID     uint32
		Columns []string
	}
	// RowChange is an insert, which has no Old; a delete, which has no New; or an update. That has Old only if the table's
	// replica identity is full, or the key has changed or is large. Old has at least the values of the replica identity.
	RowChange struct {
		OID      uint32
		Old, New Row
	}
	// Truncation empties some tables.
	Truncation struct{ OIDs []uint32 }
	// Marker is one that Mark has written.
	Marker struct{ Content string }
)

// Row is nil, or has the columns of its table's last Relation.
type Row []*pglogrepl.TupleDataColumn

// Value returns a column's value as text, or nil for a null. An update omits a large value that it has not changed.
func (r Row) Value(position int) (text []byte, isOmitted bool) {
	switch c := r[position]; {
	case c.DataType != pglogrepl.TupleDataTypeText:
		return nil, c.DataType == pglogrepl.TupleDataTypeToast
	case c.Data == nil:
		return []byte{}, false
	default:
		return c.Data, false
	}
}

func rowOf(tuple *pglogrepl.TupleData) Row {
	if tuple == nil {
		return nil
	}
	return tuple.Columns
}

// Stream delivers the transactions that a slot has not been told are stored. It is for one goroutine.
type Stream struct {
	conn *pgconn.PgConn
	// History differs between two servers, and after a failover or a restore to a point in time.
	History  string
	deadline time.Time
	// unwatch ends the watch that closes the socket when the context ends.
	unwatch func() bool
}

// OpenStream takes a slot. The stream fails once ctx has ended.
func (d *Database) OpenStream(ctx context.Context, slot string, publications []string) (*Stream, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := d.replicate(limited, slot)
	if err != nil {
		return nil, noteNoFreeSlot(err)
	}
	s, names := &Stream{conn: conn}, make([]string, len(publications))
	for i, name := range publications {
		names[i] = strings.ReplaceAll(Quote(name), "'", "''")
	}
	if s.History, err = identify(limited, conn); err == nil {
		err = pglogrepl.StartReplication(limited, conn, slot, 0, pglogrepl.StartReplicationOptions{
			Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names '" + strings.Join(names, ",") + "'"},
		})
	}
	if err != nil {
		closeConn(conn)
		return nil, err
	}
	socket := conn.Conn()
	s.unwatch = context.AfterFunc(ctx, func() { _ = socket.Close() })
	return s, nil
}

func identify(ctx context.Context, conn *pgconn.PgConn) (history string, err error) {
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	return fmt.Sprint(system.SystemID, "/", system.Timeline), err
}

// Close gives the slot back.
func (s *Stream) Close() {
	s.unwatch()
	closeConn(s.conn)
}

// Confirm tells the server how far its WAL is stored. It may then remove what is before that. It answers with a Progress.
func (s *Stream) Confirm(stored LSN) error {
	if err := s.conn.Conn().SetWriteDeadline(time.Now().Add(callTimeout)); err != nil {
		return err
	}
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn,
		pglogrepl.StandbyStatusUpdate{WALWritePosition: stored, ReplyRequested: true})
}

// Next returns the next message, which is valid until the next call. It returns nil if none has come by the deadline.
func (s *Stream) Next(deadline time.Time) (any, error) {
	if !deadline.Equal(s.deadline) {
		if err := s.conn.Conn().SetReadDeadline(deadline); err != nil {
			return nil, err
		}
		s.deadline = deadline
	}
	for {
		received, err := s.conn.Frontend().Receive()
		if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() && !time.Now().Before(deadline) {
			return nil, nil //nolint:nilnil // No message is no failure.
		}
		if err != nil {
			return nil, err
		}
		switch m := received.(type) {
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, errors.New("the server has ended the stream")
		case *pgproto3.CopyData:
			if message, err := parseFrame(m.Data); message != nil || err != nil {
				return message, err
			}
		}
	}
}

// parseFrame returns nil for a message that is of no use.
func parseFrame(data []byte) (message any, err error) {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return Progress{keepalive.ServerWALEnd, keepalive.ReplyRequested}, err
	}
	frame, err := pglogrepl.ParseXLogData(data[min(1, len(data)):])
	if err != nil || len(frame.WALData) == 0 {
		return nil, err
	}
	parsed, err := pglogrepl.Parse(frame.WALData)
	switch m := parsed.(type) {
	case *pglogrepl.BeginMessage:
		message = Begin{commitAt(m.FinalLSN, m.CommitTime), m.Xid}
	case *pglogrepl.CommitMessage:
		message = End{m.TransactionEndLSN}
	case *pglogrepl.InsertMessage:
		message = RowChange{OID: m.RelationID, New: rowOf(m.Tuple)}
	case *pglogrepl.UpdateMessage:
		message = RowChange{m.RelationID, rowOf(m.OldTuple), rowOf(m.NewTuple)}
	case *pglogrepl.DeleteMessage:
		message = RowChange{OID: m.RelationID, Old: rowOf(m.OldTuple)}
	case *pglogrepl.TruncateMessage:
		message = Truncation{m.RelationIDs}
	case *pglogrepl.RelationMessage:
		relation := Relation{OID: m.RelationID}
		for _, c := range m.Columns {
			relation.Columns = append(relation.Columns, c.Name)
		}
		message = relation
	case *pglogrepl.LogicalDecodingMessage:
		if m.Prefix == markerPrefix {
			message = Marker{string(m.Content)}
		}
	}
	return message, err
}
