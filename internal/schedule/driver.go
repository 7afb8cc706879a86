package schedule

// Driver is a simulation's file system. The database that is opened on one starts no goroutines,
// and hands over its scheduler to be stepped.
type Driver interface {
	Drive(*Scheduler)
}
