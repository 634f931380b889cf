package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

var (
	// Full disks, limits on connections and memory, shutdowns, kills, lock waits, read-only servers during a
	// failover, tables redefined under a snapshot, and local_infile turned off under a session.
	transientCodes = []int{
		3, 1021, 1030, 1037, 1038, 1040, 1041, 1047, 1053, 1114, 1135, 1148, 1180, 1203, 1205, 1206, 1213, 1220, 1226,
		1290, 1317, 1412, 1598, 1637, 1689, 1792, 1836, 1927, 1969, 3024, 3032, 3100, 3101, 3169, 3572, 3675, 3948, 4031, 4166,
	}
	loginCodes     = []int{1044, 1045, 1129, 1130, 1698, 1820, 1862, 3118, 3955, 4151}
	duplicateCodes = []int{1022, 1062, 1169, 1586}
	// Refusals whose messages name only columns and constraints.
	plainRefusals = []int{1048, 1118, 1263, 1264, 1265, 1364, 1406, 1416, 1451, 1452, 3157, 3643, 3819, 4025}
	// Refusals with a general SQLSTATE, whose messages may quote a value.
	quotingRefusals = []int{1267, 1270, 1271, 1300, 1366, 1411, 1525, 1526, 1643, 1644, 3854, 3988}

	keyName    = regexp.MustCompile(` for key '[^']*'$`)
	columnName = regexp.MustCompile(" for column ('[^']*'|`[^']*`) at row \\d+$")
)

// PacketError returns the classified error of an error packet.
func PacketError(packet []byte) error {
	in := Cursor{Rest: packet[1:]}
	code, state := in.Int(2), ""
	if len(in.Rest) >= 6 && in.Rest[0] == '#' {
		state = string(in.Take(6)[1:])
	}
	return ServerError(code, state, string(in.Rest))
}

// ServerError classifies an error or a warning, and takes the values of rows out of its message.
func ServerError(code int, state, message string) *connector.Error {
	class := connector.Fatal
	switch {
	case slices.Contains(duplicateCodes, code):
		class, message = connector.Duplicate, "duplicate entry"+keyName.FindString(message)
	case slices.Contains(plainRefusals, code):
		class = connector.Refused
	case slices.Contains(loginCodes, code):
		class = connector.Login
	case code == mysql.ER_NET_PACKET_TOO_LARGE:
	case slices.Contains(transientCodes, code), strings.HasPrefix(state, "08"):
		class = connector.Transient
	case code == mysql.ER_SIGNAL_EXCEPTION, strings.HasPrefix(state, "45"):
		class, message = connector.Refused, "a trigger or routine raised SQLSTATE "+state
	case slices.Contains(quotingRefusals, code), strings.HasPrefix(state, "22"), strings.HasPrefix(state, "23"):
		class, message = connector.Refused, "incorrect value"+columnName.FindString(message)
	case code == mysql.ER_PARSE_ERROR:
		message = "the statement has a syntax error"
	}
	return &connector.Error{Class: class, Code: strconv.Itoa(code), Err: fmt.Errorf("%s (error %d)", message, code)}
}

// Is reports whether the server gave one of the codes.
func Is(err error, codes ...int) bool {
	e, ok := errors.AsType[*connector.Error](err)
	return ok && slices.ContainsFunc(codes, func(code int) bool { return strconv.Itoa(code) == e.Code })
}

// Transient returns an error that is worth another try.
func Transient(err error) error { return &connector.Error{Class: connector.Transient, Err: err} }

// classify takes every failure of the transport as transient, but for TLS or a way to log in that cannot work.
func classify(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		return ServerError(int(e.Code), e.State, e.Message)
	}
	if e, ok := errors.AsType[*connector.Error](err); ok {
		return e
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || strings.Contains(err.Error(), "does not support TLS") {
		return &connector.Error{Err: err}
	}
	if strings.Contains(err.Error(), "auth plugin") {
		return &connector.Error{Class: connector.Login, Err: fmt.Errorf(
			"%w; give the account caching_sha2_password, mysql_native_password or ed25519", err)}
	}
	return Transient(err)
}
