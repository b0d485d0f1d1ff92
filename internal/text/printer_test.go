package text

import (
	"strings"
	"testing"
)

func TestPrinter(t *testing.T) {
	var out strings.Builder
	p := &Printer{w: &out, color: true}
	p.Line(2, Red, "bell\a "+strings.Repeat("word ", 18)+"last")
	p.Table(0, []string{"NAME", "SIZE>"}, [][]string{{strings.Repeat("ab", 60), "1"}})
	want := "  \x1b[31mbell\\a" + strings.Repeat(" word", 18) + "\x1b[0m\n" +
		"    \x1b[31mlast\x1b[0m\n" +
		"\x1b[2mNAME" + strings.Repeat(" ", 92) + "SIZE\x1b[0m\n" +
		strings.Repeat("ab", 23) + "…b" + strings.Repeat("ab", 23) + "     1\n"
	if out.String() != want {
		t.Errorf("got\n%q, want\n%q", out.String(), want)
	}
}
