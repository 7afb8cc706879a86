package syntax

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokEOF     tokenKind = iota
	tokWord              // text is in lower case
	tokQuoted            // a name in double quotes; text is without them
	tokLiteral           // text is without quotes
	tokSymbol
	tokOpen // a string, name or comment that the input ends within; text says which
	tokBad
)

type token struct {
	kind       tokenKind
	literal    LiteralKind
	text       string
	start, end int
}

var (
	uuidPattern     = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)
	blobPattern     = regexp.MustCompile(`^0[xX][0-9a-fA-F]*$`)
	durationPattern = regexp.MustCompile(`^(?i)(\d+(y|mo|w|d|h|m|s|ms|us|µs|ns))+$`)
	isoPattern      = regexp.MustCompile(`^P(\d+W|(\d+[YMD])+(T(\d+[HMS])+)?|T(\d+[HMS])+)$`)
	isoLongPattern  = regexp.MustCompile(`^P\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
)

// scan returns the first token at or after offset at.
func scan(src string, at int) token {
	at, closed := skipBlank(src, at)
	s := src[at:]
	var t token
	switch {
	case !closed:
		t = token{kind: tokOpen, text: "comment", end: len(s)}
	case s == "":
	case s[0] == '\'':
		t = scanQuoted(s, token{kind: tokLiteral, literal: String}, "string")
	case s[0] == '"':
		t = scanQuoted(s, token{kind: tokQuoted}, "quoted name")
	case strings.HasPrefix(s, "$$"):
		t = token{kind: tokOpen, text: "string", end: len(s)}
		if text, _, ok := strings.Cut(s[2:], "$$"); ok {
			t = token{kind: tokLiteral, literal: String, text: text, end: len(text) + 4}
		}
	case isWordByte(s[0]):
		t = scanWord(s)
	case len(s) > 1 && s[1] == '=' && strings.ContainsAny(s[:1], "<>!+-"), strings.HasPrefix(s, ".."):
		t = token{kind: tokSymbol, text: s[:2], end: 2}
	case strings.ContainsAny(s[:1], "()[]{}<>=,;.:?*+-/%"):
		t = token{kind: tokSymbol, text: s[:1], end: 1}
	default:
		_, size := utf8.DecodeRuneInString(s)
		t = token{kind: tokBad, end: size}
	}
	t.start = at
	t.end += at
	return t
}

// skipBlank skips spaces and comments. It stops at a comment that is not closed.
func skipBlank(src string, at int) (next int, closed bool) {
	for {
		s := strings.TrimLeftFunc(src[at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		at = len(src) - len(s)
		switch {
		case strings.HasPrefix(s, "--"), strings.HasPrefix(s, "//"):
			n := strings.IndexAny(s, "\r\n")
			if n < 0 {
				return len(src), true
			}
			at += n
		case strings.HasPrefix(s, "/*"):
			n := strings.Index(s[2:], "*/")
			if n < 0 {
				return at, false
			}
			at += n + 4
		default:
			return at, true
		}
	}
}

// scanQuoted completes t with the text between two quotes, within which a quote is doubled.
func scanQuoted(s string, t token, what string) token {
	quote := s[:1]
	for t.end = 1; ; t.end++ {
		n := strings.Index(s[t.end:], quote)
		if n < 0 {
			return token{kind: tokOpen, text: what, end: len(s)}
		}
		t.end += n + 1
		if !strings.HasPrefix(s[t.end:], quote) {
			t.text = strings.ReplaceAll(s[1:t.end-1], quote+quote, quote)
			return t
		}
	}
}

func scanWord(s string) token {
	literal := func(kind LiteralKind, n int) token {
		return token{kind: tokLiteral, literal: kind, text: s[:n], end: n}
	}
	const uuidLength = 36
	n := span(s, 0, isWordByte)
	switch {
	case n == 8 && len(s) >= uuidLength && s[n] == '-' && uuidPattern.MatchString(s[:min(len(s), uuidLength+1)]):
		return literal(UUID, uuidLength)
	case n == 5 && s[0] == 'P' && isoLongPattern.MatchString(s):
		return literal(Duration, len("P0000-00-00T00:00:00"))
	case !isDigit(s[0]):
		return token{kind: tokWord, text: strings.ToLower(s[:n]), end: n}
	}
	for strings.HasPrefix(s[n:], "µs") {
		n = span(s, n+len("µs"), isWordByte)
	}
	digits := span(s, 0, isDigit)
	number := numberEnd(s)
	switch {
	case digits == n && number <= n:
		return literal(Integer, n)
	case number >= n:
		return literal(Float, number)
	case blobPattern.MatchString(s[:n]):
		return literal(Blob, n)
	case durationPattern.MatchString(s[:n]):
		return literal(Duration, n)
	}
	return token{kind: tokBad, end: n}
}

// numberEnd returns the length of the number, with any fraction and exponent, that starts s.
func numberEnd(s string) int {
	n := span(s, 0, isDigit)
	if strings.HasPrefix(s[n:], ".") && !strings.HasPrefix(s[n:], "..") {
		n = span(s, n+1, isDigit)
	}
	if n+1 < len(s) && (s[n] == 'e' || s[n] == 'E') {
		digits := n + 1
		if s[digits] == '+' || s[digits] == '-' {
			digits++
		}
		if end := span(s, digits, isDigit); end > digits {
			return end
		}
	}
	return n
}

func span(s string, at int, in func(byte) bool) int {
	for at < len(s) && in(s[at]) {
		at++
	}
	return at
}

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isWordByte(b byte) bool { return isDigit(b) || b == '_' || 'a' <= b|0x20 && b|0x20 <= 'z' }

// Cut splits a script after the semicolon that ends its first statement. A batch ends only after
// APPLY BATCH. Empty statements are passed over, as part of the next one.
func Cut(script string) (statement, rest string, found bool) {
	t := firstToken(script)
	inBatch := t.is("begin")
	previous := t
	for t.kind != tokEOF {
		if t.is(";") && !inBatch {
			return script[:t.end], script[t.end:], true
		}
		inBatch = inBatch && (!previous.is("apply") || !t.is("batch"))
		previous = t
		t = scan(script, t.end)
	}
	return "", script, false
}

// IsBlank reports whether text has only spaces, semicolons and whole comments.
func IsBlank(text string) bool { return firstToken(text).kind == tokEOF }

func firstToken(src string) token {
	t := scan(src, 0)
	for t.is(";") {
		t = scan(src, t.end)
	}
	return t
}

// is reports whether the token is that keyword, given in lower case, or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokWord || t.kind == tokSymbol) && t.text == text
}
