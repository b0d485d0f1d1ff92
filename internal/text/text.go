// Package text reads files as people save them, and shows their words safely.
package text

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader yields r as UTF-8 without a byte order mark. UTF-16 is recognised by
// its mark, or else by the zero half of its first character.
func Reader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	unmarked := encoding.Nop
	if head, _ := buffered.Peek(2); len(head) == 2 {
		switch {
		case head[0] != 0 && head[1] != 0 && head[0] < utf8.RuneSelf:
			return buffered // There is no mark, and nothing to convert.
		case head[0] != 0 && head[1] == 0:
			unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
		case head[0] == 0 && head[1] != 0:
			unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
		}
	}
	return transform.NewReader(buffered, unicode.BOMOverride(unmarked.NewDecoder()))
}

// Printable escapes whatever in s a terminal would obey rather than show.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
