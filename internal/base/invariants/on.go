//go:build invariants

package invariants

// Enabled says whether this build has the assertions.
const Enabled = true
