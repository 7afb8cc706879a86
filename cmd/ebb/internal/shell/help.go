package shell

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

// helpText is an overview, and then topics, each under a line of "# " and its names. Examples are
// indented by four spaces, and all of them run in order as one script.
//
//go:embed help.txt
var helpText string

type topic struct {
	names []string
	text  string
}

func topics() (overview string, all []topic) {
	sections := strings.Split(helpText, "\n# ")
	for _, section := range sections[1:] {
		names, text, _ := strings.Cut(section, "\n")
		all = append(all, topic{strings.Fields(names), text})
	}
	return sections[0], all
}

// topicNames returns the first name of each topic.
func topicNames() (names []string) {
	_, all := topics()
	for _, t := range all {
		names = append(names, t.names[0])
	}
	return names
}

// help prints the topic that the first known word of the request names, or the overview.
func (s *Shell) help(request string) error {
	overview, all := topics()
	list := strings.Join(topicNames(), ", ")
	if request == "" {
		_, err := fmt.Fprintf(s.out, "%s\nTopics for help: %s\n", overview, list)
		return err
	}
	for _, word := range strings.Fields(request) {
		if i := slices.IndexFunc(all, func(t topic) bool { return slices.Contains(t.names, word) }); i >= 0 {
			_, err := fmt.Fprintln(s.out, all[i].text)
			return err
		}
	}
	return fmt.Errorf("there is no help on %q; the topics are %s", request, list)
}
