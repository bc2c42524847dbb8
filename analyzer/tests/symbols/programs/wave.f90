module halo
contains
  subroutine swap()
    call print_stack()
  end subroutine
end module

subroutine step()
  use halo
  call swap()
end subroutine

program wave
  call step()
end program
