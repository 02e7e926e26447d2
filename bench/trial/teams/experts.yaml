# A lead that chooses among subagents that have no tools, and know only their instructions.
name: lead
instructions: You pass each question to the colleague who knows, and report the answer.
limits: {requests: 5}
subagents:
  - name: travel
    description: Knows the rules for business trips
    instructions: Answer briefly. A hotel may cost 135 euros a night. Trips are booked through Wayfarer.
    mode: sync
  - name: facilities
    description: Knows the building
    instructions: Answer briefly. The building closes at 21:30. Bicycles are parked in bay 17.
    mode: sync
  - name: payroll
    description: Knows about pay and leave
    instructions: Answer briefly. Salaries are paid on the 26th. Everyone has 28 days of leave.
    mode: sync
