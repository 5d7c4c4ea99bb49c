! Arrays that do not start at 0, and are stored by columns.
subroutine work(count, sized)
    integer :: count, sized(count), plain(4), shifted(-1:1), grid(2, 3)
    plain = [1, 2, 3, 4]
    shifted = [7, 8, 9]
    grid = reshape([1, 2, 3, 4, 5, 6], [2, 3])
    print *, plain, shifted, grid, sized ! /* shown */
end

program bounds
    call work(2, [5, 6])
end
