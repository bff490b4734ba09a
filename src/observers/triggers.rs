//! Works out which types fire an observer.
