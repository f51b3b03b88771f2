package column

// BatchID numbers the batches of one job in the order of its log. The first is 1 and each is one more than the last,
// across updates and rebuilds too, so ids can be compared, and the difference of two is a number of batches. 0 stands
// before the first batch, and so also for none. An id means another batch in another job, and may do so in the same job
// after the database has gone back in time, as it does at a restore.
//
// It is declared here because the engine and the store both need it, and neither imports the other.
type BatchID int64
