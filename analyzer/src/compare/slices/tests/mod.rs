mod cuts;
mod picks;
