package connector

import (
	"errors"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// Class says what can be done about an error.
type Class uint8

// The classes.
const (
	// Fatal errors need an operator. An error that is not an Error, such as an api.Finding, is fatal.
	Fatal Class = iota
	// Transient errors pass: a lost connection, a deadlock, a full disk, a server that is starting.
	Transient
	// Login errors are refused credentials. They are retried, as a password may be in rotation.
	Login
	// Refused means that the target will not take some row: a constraint, a trigger or a bad value.
	Refused
	// Duplicate is a Refused row that clashes on a unique index.
	Duplicate
)

// Error is a database's error, classified once by its connector. Its text holds no password, and no value of a
// source row.
type Error struct {
	Class Class
	// Code is the database's own, as error_actions spells it: "23514", "1062", "ORA-00001".
	Code string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// ClassOf returns the class of an error.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Fatal
}

// ErrMismatch is the error of a Strict batch that did not find its rows.
var ErrMismatch = errors.New("the target does not hold the rows that the changes expect")

// ErrRetyped is the error of a Commit that found the columns of a written table with other types than described.
var ErrRetyped = &Error{Class: Transient, Err: errors.New("the columns of a target table were altered while it was written to")}

// Gap returns the error for a log that no longer has changes which the target lacks.
func Gap(cause string) api.Finding {
	return api.Finding{
		Code: api.CodeGap, Attribute: "source", Message: "changes are missing from the source's log: " + cause,
		Remedy: "Reload the task (`rowsync reload`, or a new reload_trigger), or accept the gap with start_from = { now = true }.",
	}
}
