package wire

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// drainLimit is how much of an unwanted result is read to keep the connection.
const drainLimit = 16 << 20

// Result is the outcome of one statement.
type Result struct {
	// Found counts the rows that were inserted, deleted, or found by an update.
	Found    int64
	Warnings int
}

// Handler receives the answers to a command. Any part may be nil.
type Handler struct {
	// Columns gets the collation of each column, before the rows.
	Columns func(collations []int) error
	// Column gets the definition of each column as it was sent, which is valid during the call.
	Column func(definition []byte)
	// Row gets a packet for Split, which is valid during the call.
	Row func(packet []byte) error
	// Done is called after each statement that succeeds.
	Done func(Result) error
	// File writes the data of LOAD DATA LOCAL. The name that the server asks for is never looked at.
	File func(*File) error
}

// Send runs the statements of a command from NewQuery, up to the first that fails. An error of the handler comes
// before the server's.
func (c *Conn) Send(ctx context.Context, command []byte, handler Handler) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stop := c.Watch(ctx)
	defer func() { c.broken = !stop() || c.broken }()
	if err := c.Start(ctx, command); err != nil {
		return err
	}
	a := answer{Conn: c, Handler: handler}
	for {
		result, status, err := a.next(ctx)
		if err != nil {
			return cmp.Or(a.refusal, err)
		}
		if a.Done != nil && a.refusal == nil {
			a.refusal = a.Done(result)
		}
		if status&mysql.SERVER_MORE_RESULTS_EXISTS == 0 {
			return a.refusal
		}
	}
}

// answer reads the results of one command.
type answer struct {
	*Conn
	Handler
	refusal error
}

func (a *answer) next(ctx context.Context) (result Result, status uint16, err error) {
	packet, err := a.packet(ctx)
	if err != nil {
		return result, 0, err
	}
	in := Cursor{Rest: packet}
	switch packet[0] {
	case mysql.OK_HEADER:
		in.Byte()
		result.Found = int64(in.Packed())
		in.Packed()
		status, result.Warnings = uint16(in.Uint(2)), in.Int(2)
		return result, status, nil
	case mysql.ERR_HEADER:
		return result, 0, PacketError(packet)
	case mysql.LocalInFile_HEADER:
		if err := a.sendFile(); err != nil {
			return result, 0, a.fail(ctx, err)
		}
		return a.next(ctx)
	default:
		status, err = a.rows(ctx)
		return result, status, err
	}
}

func (a *answer) rows(ctx context.Context) (status uint16, err error) {
	var collations []int
	if _, err = a.untilEOF(ctx, func(packet []byte) error {
		if a.Column != nil {
			a.Column(packet)
		}
		in := Cursor{Rest: packet}
		for range 6 {
			in.Text()
		}
		in.Byte()
		collations = append(collations, in.Int(2))
		return in.Err()
	}); err != nil {
		return 0, err
	}
	if a.Columns != nil && a.refusal == nil {
		a.refusal = a.Columns(collations)
	}
	drained := 0
	return a.untilEOF(ctx, func(packet []byte) error {
		if a.refusal != nil {
			if drained += len(packet); drained > drainLimit {
				return a.refusal
			}
		} else if a.Row != nil {
			a.refusal = a.Row(packet)
		}
		return nil
	})
}

func (a *answer) untilEOF(ctx context.Context, each func([]byte) error) (status uint16, err error) {
	for {
		packet, err := a.packet(ctx)
		switch {
		case err != nil:
			return 0, err
		case packet[0] == mysql.ERR_HEADER:
			return 0, PacketError(packet)
		case packet[0] == mysql.EOF_HEADER && len(packet) == 5:
			return uint16(packet[3]) | uint16(packet[4])<<8, nil
		}
		if err := each(packet); err != nil {
			return 0, a.fail(ctx, err)
		}
	}
}

// File is the data of a LOAD DATA LOCAL on its way to the server.
type File struct {
	conn *Conn
	// Data is appended to, and sent by Drain.
	Data []byte
}

// filePacket is well below any max_allowed_packet in use.
const filePacket = 128 << 10

// Drain sends the data if there is enough of it.
func (f *File) Drain() error {
	if len(f.Data) < filePacket {
		return nil
	}
	return f.flush()
}

func (f *File) flush() error {
	// Each packet's header overwrites bytes that have been sent.
	for rest := f.Data; len(rest) > headerSize; {
		n := min(len(rest), 2*filePacket)
		if err := f.conn.client.WritePacket(rest[:n]); err != nil {
			return err
		}
		rest = rest[n-headerSize:]
	}
	f.Data = f.Data[:headerSize]
	return nil
}

func (a *answer) sendFile() error {
	if a.File == nil {
		return &connector.Error{Err: errors.New("the server asked for a local file, and rowsync sends none")}
	}
	file := &File{conn: a.Conn, Data: make([]byte, headerSize, 2*filePacket)}
	if err := a.File(file); err != nil {
		return err
	}
	if err := file.flush(); err != nil {
		return err
	}
	return a.client.WritePacket(file.Data)
}

// Split cuts a row's packet into values that share one allocation.
func Split(packet []byte, into connector.Row) error {
	text := string(packet)
	in := Cursor{Rest: packet}
	for i := range into {
		if len(in.Rest) > 0 && in.Rest[0] == 0xfb {
			in.Byte()
			into[i] = connector.Value{}
			continue
		}
		n := len(in.Text())
		end := len(text) - len(in.Rest)
		into[i] = connector.Of(text[end-n : end])
	}
	return in.Err()
}

// Exec runs statements and drops their results.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	return c.Send(ctx, append(NewQuery(), sql...), Handler{})
}

// Query returns the rows of statements whose results are small.
func (c *Conn) Query(ctx context.Context, sql string) (rows []connector.Row, err error) {
	width := 0
	err = c.Send(ctx, append(NewQuery(), sql...), Handler{
		Columns: func(collations []int) error { width = len(collations); return nil },
		Row: func(packet []byte) error {
			rows = append(rows, make(connector.Row, width))
			return Split(packet, rows[len(rows)-1])
		},
	})
	return rows, err
}

// QueryRow returns the first row of a statement that always has one.
func (c *Conn) QueryRow(ctx context.Context, sql string) (connector.Row, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, ErrMalformed)
	}
	return rows[0], nil
}
