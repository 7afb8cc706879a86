// Package compat has the tests that hold a release to its promises: that the exported API stays,
// and that a database of any released format can be opened.
package compat
