package commit

// floors makes generated timestamps rise strictly within each partition.
//
// One floor for all would run ahead of the clock at more than a million commits a second, so each
// stripe of tokens has its own, and two commits push each other up only if they share one.
type floors struct {
	base    int64 // what earlier runs reached
	last    int64 // the greatest so far
	stripes [4096]int64
}

func (f *floors) stripe(token int64) *int64 { return &f.stripes[uint64(token)%uint64(len(f.stripes))] }

// next returns a timestamp for a batch: the clock's, unless a floor is in the way.
func (f *floors) next(tokens []int64, clock int64) int64 {
	timestamp := max(clock, f.base+1)
	for _, token := range tokens {
		timestamp = max(timestamp, *f.stripe(token)+1)
	}
	for _, token := range tokens {
		*f.stripe(token) = timestamp
	}
	f.last = max(f.last, timestamp)
	return timestamp
}

// NextTimestamp returns the clock's timestamp, or one above all that have been generated if that is greater.
func (p *Pipeline) NextTimestamp() int64 {
	wall, _ := p.Clock.Read()
	return max(wall.UnixMicro(), p.Floor()+1)
}

// Floor returns the greatest timestamp generated so far, in this run or an earlier one.
func (p *Pipeline) Floor() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.floors.last
}
