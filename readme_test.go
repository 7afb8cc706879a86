package ebb_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheReadmesCodeIsThatOfTheExamples(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.NewReplacer("\t", "", "\r", "").Replace(string(data))
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("README.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the README has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(read("example_test.go")+read("example_guide_test.go"), block[1]) {
			t.Errorf("no example has this code of the README:\n%s", block[1])
		}
	}
}
