package schema

import (
	"slices"
	"strings"
)

// The bits of sql_mode that change what a statement means.
const (
	modeRealAsFloat  = 1 << 0
	modeANSIQuotes   = 1 << 2
	modeOracle       = 1 << 9
	modeNoBackslash  = 1 << 20
	modeStrict       = 1<<21 | 1<<22
	modeEmptyIsNull  = 1 << 32 // MariaDB
	modesOfOtherType = modeRealAsFloat | modeOracle | modeEmptyIsNull
)

type tokenKind uint8

const (
	word tokenKind = iota + 1 // a keyword, a bare name or a number
	quotedName
	quotedText
	symbol
)

type token struct {
	kind tokenKind
	text string
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

func (t token) is(keyword string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, keyword)
}

// lex splits SQL as the server does, but for numbers with a point. It takes the text of versioned comments as SQL.
// The grammars of MySQL and MariaDB go beyond any parser library's, and all that is needed of them is shallow.
func lex(sql string, mode uint64) (all tokens) {
	for versioned := false; sql != ""; {
		c, n := sql[0], 1
		switch {
		case c <= ' ':
		case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
			n, versioned = len(sql)-len(strings.TrimLeft(sql[strings.IndexByte(sql, '!')+1:], "0123456789")), true
		case versioned && strings.HasPrefix(sql, "*/"):
			n, versioned = 2, false
		case strings.HasPrefix(sql, "/*"):
			n = 2 + through(sql[2:], "*/")
		case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			n = through(sql, "\n")
		case c == '`', c == '"', c == '\'':
			t := token{kind: quotedText}
			if c == '`' || c == '"' && mode&modeANSIQuotes != 0 {
				t.kind = quotedName
			}
			t.text, n = unquote(sql, t.kind == quotedText && mode&modeNoBackslash == 0)
			all = append(all, t)
		case inWord(c):
			for n < len(sql) && inWord(sql[n]) {
				n++
			}
			all = append(all, token{word, sql[:n]})
		default:
			all = append(all, token{symbol, sql[:1]})
		}
		sql = sql[n:]
	}
	return all
}

func inWord(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func through(text, end string) int {
	if i := strings.Index(text, end); i >= 0 {
		return i + len(end)
	}
	return len(text)
}

var unescaped = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func unquote(sql string, backslashes bool) (text string, length int) {
	var out strings.Builder
	for i := 1; i < len(sql); i++ {
		switch more := i+1 < len(sql); {
		case sql[i] == '\\' && backslashes && more:
			if i++; unescaped[sql[i]] != "" {
				out.WriteString(unescaped[sql[i]])
				continue
			}
		case sql[i] == sql[0] && more && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return out.String(), i + 1
		}
		out.WriteByte(sql[i])
	}
	return out.String(), len(sql)
}

// tokens is what is left of a statement. Its methods consume what they match.
type tokens []token

func (ts tokens) peek(keywords ...string) bool {
	return len(ts) > 0 && slices.ContainsFunc(keywords, ts[0].is)
}

// eat consumes a phrase, whole or not at all.
func (ts *tokens) eat(phrase string) bool {
	rest := *ts
	for keyword := range strings.SplitSeq(phrase, " ") {
		if !rest.peek(keyword) {
			return false
		}
		rest = rest[1:]
	}
	*ts = rest
	return true
}

func (ts *tokens) eatAny(phrases ...string) bool { return slices.ContainsFunc(phrases, ts.eat) }

func (ts *tokens) next() (t token) {
	if len(*ts) > 0 {
		t, *ts = (*ts)[0], (*ts)[1:]
	}
	return t
}

// name consumes a name, or returns "".
func (ts *tokens) name() string {
	if len(*ts) == 0 || !(*ts)[0].isName() {
		return ""
	}
	return ts.next().text
}

// until consumes what comes before any of the keywords, outside parentheses.
func (ts *tokens) until(keywords ...string) tokens {
	all, n := *ts, 0
	for depth := 0; n < len(all) && (depth > 0 || !all[n:].peek(keywords...)); n++ {
		if all[n].is("(") {
			depth++
		} else if all[n].is(")") {
			depth--
		}
	}
	*ts = all[n:]
	return all[:n]
}

// group consumes parentheses and returns what they hold.
func (ts *tokens) group() (inside tokens, ok bool) {
	if !ts.eat("(") {
		return nil, false
	}
	inside = ts.until(")")
	return inside, ts.eat(")")
}

// list splits at the commas outside parentheses.
func (ts tokens) list() (items []tokens) {
	for len(ts) > 0 {
		items = append(items, ts.until(","))
		ts.next()
	}
	return items
}

// Enclosed returns the SQL within the parentheses that a text starts with.
func Enclosed(text string) (sql string, ok bool) {
	for end := range len(text) {
		if text[end] != ')' {
			continue
		}
		ts := lex(text[:end+1], 0)
		if _, ok := ts.group(); ok {
			return text[1:end], true
		}
	}
	return "", false
}

// ColumnsOf returns the columns that an expression from the catalog reads.
func ColumnsOf(expression string) (names []string) {
	for _, t := range lex(expression, 0) {
		if t.kind == quotedName && !slices.Contains(names, t.text) {
			names = append(names, t.text)
		}
	}
	return names
}
