! Replaces one file of the folder "data" and deletes another.
program changes_files
  open (10, file='data/fortran', status='replace')
  write (10, '(a)') 'fortran'
  open (11, file='data/deleted')
  close (11, status='delete')
end program
