package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestReadingsArriveExpireAndLeaveNothing(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	if err := run(t.Context(), &out, 10); err != nil {
		t.Fatal(err)
	}
	story := regexp.MustCompile(`(?s)57600 written +[1-9]\d* KiB.*Tue 23:59.*Tue 00:01 .* expires in 1m0s.*silent.* 0 KiB in files \n$`)
	if !story.MatchString(out.String()) {
		t.Errorf("it printed:\n%s", &out)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("it left %v; error %v", left, err)
	}
}
