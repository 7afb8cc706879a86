package fault

import "fmt"

// Invalid returns an error that matches ErrInvalid, and whatever the format wraps.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// TooLarge returns the error for something that has more bytes than its limit.
func TooLarge(what string, size, limit int) error {
	return Invalid("%s is %w: it has %d bytes, and the limit is %d", what, ErrTooLarge, size, limit)
}
