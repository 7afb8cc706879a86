package inspect

import (
	"bufio"
	"encoding/json"
)

// output writes nested JSON a piece at a time, so that no list has to fit in memory.
// Its first failure sticks.
type output struct {
	w     *bufio.Writer
	lists []openList // the outermost first
	err   error
}

// openList is a list that is the last field of an object.
type openList struct {
	name    string
	started bool // its name and its first item have been written
}

func (o *output) write(text []byte) {
	if o.err == nil {
		_, o.err = o.w.Write(text)
	}
}

// marshal returns the JSON of a struct that is about to be added, after writing what must precede it.
func (o *output) marshal(object any) []byte {
	text, err := json.Marshal(object)
	if err != nil {
		o.err = err
		return []byte("{}")
	}
	if len(o.lists) == 0 {
		return text
	}
	if list := &o.lists[len(o.lists)-1]; list.started {
		o.write([]byte(","))
	} else {
		o.startList(list)
	}
	if len(o.lists) == 1 { // Each item of the outermost list has a line to itself.
		o.write([]byte("\n"))
	}
	return text
}

func (o *output) startList(list *openList) {
	list.started = true
	o.write([]byte(`,"` + list.name + `":[`))
}

// add adds an object to the innermost open list.
func (o *output) add(object any) { o.write(o.marshal(object)) }

// open is add for an object that has one more field: a list, which takes what is added until
// close. An inner list that stays empty is left out.
func (o *output) open(object any, list string) {
	text := o.marshal(object)
	o.write(text[:len(text)-1])
	o.lists = append(o.lists, openList{name: list})
}

// close ends the innermost open list and its object.
func (o *output) close() {
	list := &o.lists[len(o.lists)-1]
	switch {
	case len(o.lists) == 1:
		if !list.started {
			o.startList(list)
		}
		o.write([]byte("\n]}\n"))
	case list.started:
		o.write([]byte("]}"))
	default:
		o.write([]byte("}"))
	}
	o.lists = o.lists[:len(o.lists)-1]
}

// finish closes all that is open, so that even a dump that was cut short is valid JSON.
func (o *output) finish() error {
	for len(o.lists) > 0 {
		o.close()
	}
	if o.err != nil {
		return o.err
	}
	return o.w.Flush()
}
