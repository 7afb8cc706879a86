package server

// message is a request that is not yet decoded. Its memory is counted until it is answered.
type message struct {
	header  header
	body    []byte
	inSpare bool // whether conn.spare counts it, in place of budget.frames
}

// memory returns what a message counts for. An empty one, such as a driver's heartbeat, never has to wait.
func (m message) memory() int {
	if m.header.length == 0 {
		return 0
	}
	return frameOverhead + m.header.length
}

// newMessage waits for the memory to keep a request in. A short request waits only for others of its
// own connection, so clients that are slow to send long ones do not hold it up.
func (c *conn) newMessage(h header) (message, error) {
	m := message{header: h}
	err := c.bodies.Acquire(c.closing, int64(h.length))
	if err != nil {
		return m, err
	}
	if m.memory() > spareFrames {
		err = c.frames.take(c.closing, m.memory())
	} else if !c.frames.try(m.memory()) {
		m.inSpare = true
		err = c.spare.take(c.closing, m.memory())
	}
	if err != nil {
		c.bodies.Release(int64(h.length))
		return m, err
	}
	m.body = make([]byte, h.length)
	return m, nil
}

// release gives back the memory of a message.
func (c *conn) release(m message) {
	if m.inSpare {
		c.spare.give(m.memory())
	} else {
		c.frames.give(m.memory())
	}
	c.bodies.Release(int64(m.header.length))
}
