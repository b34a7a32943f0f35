mod faults;
mod real;
mod streams;
mod strings;
