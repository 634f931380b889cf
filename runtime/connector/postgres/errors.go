package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Plain SQL cannot raise an error, so statements that must fail on the server read a setting that does not exist.
const (
	mismatchSetting = "rowsync.rows_not_found"
	changedSetting  = "rowsync.table_changed"
	retypedSetting  = "rowsync.columns_changed"
)

func raise(setting string) string { return "SELECT current_setting('" + setting + "')" }

var errChanged = transient(errors.New("a table was rewritten, replaced or altered after the snapshot was taken"))

func transient(err error) error { return &connector.Error{Class: connector.Transient, Err: err} }

// classes maps error codes, and failing that their first two characters, to classes.
var classes = map[string]connector.Class{
	"08": connector.Transient, "40": connector.Transient, "53": connector.Transient, "57": connector.Transient,
	"58": connector.Transient, "72": connector.Transient, "08P01": connector.Fatal,
	"25006": connector.Transient, // read-only, as a former primary is
	"25P03": connector.Transient, "25P04": connector.Transient, "55006": connector.Transient,
	"55P03": connector.Transient,
	"XX000": connector.Transient, // what a catalog lookup gives beside concurrent DDL
	"28":    connector.Login,
	"09":    connector.Refused, "22": connector.Refused, "23": connector.Refused, "27": connector.Refused,
	"44": connector.Refused, "P0": connector.Refused,
	"54000": connector.Refused, // too large for a row or an index
	"23505": connector.Duplicate,
}

// classify may be applied twice.
func classify(err error) error {
	if err == nil || errors.Is(err, connector.ErrMismatch) || is[*connector.Error](err) || is[api.Finding](err) || is[api.Findings](err) {
		return err
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return classifyServer(server)
	}
	lost := is[net.Error](err) || is[*pgconn.ConnectError](err) || pgconn.SafeToRetry(err) || errors.Is(err, io.EOF) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.Canceled)
	if lost && !is[*tls.CertificateVerificationError](err) {
		return transient(err)
	}
	return &connector.Error{Err: err}
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func classifyServer(e *pgconn.PgError) error {
	if e.Code == "42704" && strings.Contains(e.Message, mismatchSetting) {
		return connector.ErrMismatch
	}
	if e.Code == "42704" && strings.Contains(e.Message, changedSetting) {
		return errChanged
	}
	if e.Code == "42704" && strings.Contains(e.Message, retypedSetting) {
		return connector.ErrRetyped
	}
	class, ok := classes[e.Code]
	if !ok {
		class = classes[e.Code[:min(2, len(e.Code))]]
	}
	class = either(badSyntaxInValue(e), connector.Refused, class)
	return &connector.Error{Class: class, Code: e.Code, Err: fmt.Errorf("%s (SQLSTATE %s)", withoutValues(e), e.Code)}
}

// badSyntaxInValue is for types such as tsvector, which call bad input a syntax error. One in SQL has a position.
func badSyntaxInValue(e *pgconn.PgError) bool {
	return e.Code == "42601" && e.Position == 0 && !strings.HasPrefix(e.File, "parse_") && !strings.HasSuffix(e.File, "cmds.c")
}

var (
	quotesValue = regexp.MustCompile(`["':«»„“”]|\d{4}`)
	copyColumn  = regexp.MustCompile(`(?m)^COPY [^,]*, line \d+, column ([^:\n]+)`)
)

// withoutValues words an error without its detail and context, which show rows, and without quoted input.
func withoutValues(e *pgconn.PgError) string {
	text := e.Message
	switch {
	case strings.HasPrefix(e.Code, "P0"):
		text = "a trigger or function raised an error; the server's log has its text"
	case e.Code == "2BP01":
		text += ": " + strings.ReplaceAll(e.Detail, "\n", "; ")
	case strings.HasPrefix(e.Code, "22") || badSyntaxInValue(e):
		if quotesValue.MatchString(text) {
			text = "a value is not valid for its type, or is out of its range"
		}
	}
	if column := copyColumn.FindStringSubmatch(e.Where); column != nil {
		text += ", in column " + column[1]
	}
	return text
}

// hasCode reports whether a server's error has a code that starts with one of the prefixes.
func hasCode(err error, prefixes ...string) bool {
	e, ok := errors.AsType[*connector.Error](classify(err))
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Code, prefix) })
}

// interrupted replaces the error of an operation that its context cut short.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return classify(ctx.Err())
	}
	return classify(err)
}
